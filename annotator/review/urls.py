from django.urls import path, re_path

from annotator.review.api import Diagnoses, OneDiagnosis, WholeEpisode
from annotator.review.views import case, lists

pages = [
    path("episodes/", lists.list_episodes, name="episodes"),
    path("episodes/blind-spots/", lists.show_blind_spots, name="blind-spots"),
    path("episodes/suspect-labels/", lists.list_suspect_labels, name="suspect-labels"),
    path("episodes/suspect-labels/<int:item>/", case.refer_label, name="refer-label"),
    path("episodes/causes/", lists.set_causes, name="set-causes"),
    path("episodes/suggestions/", lists.suggest_filter_terms, name="filter-suggestions"),
    path("episodes/<int:pk>/", case.show_case, name="case"),
    path(
        "episodes/diagnoses/<int:pk>/withdraw/", case.withdraw_diagnosis, name="withdraw-diagnosis"
    ),
]
api = [
    re_path(r"^episode/(?P<key>[^\x00]+)/$", WholeEpisode.as_view(), name="api-episode"),
    path("diagnoses/", Diagnoses.as_view(), name="api-diagnoses"),
    path("diagnoses/<int:pk>/", OneDiagnosis.as_view(), name="api-diagnosis"),
]
