from django.urls import path

from annotator.labeling.api import labelling as labelling_api
from annotator.labeling.api import studies as studies_api
from annotator.labeling.views import adjudication, calibration, labelling, rounds, rubric, studies

ASSIGNMENT = "api/assignments/<uuid:assignment>/"
STUDY = "studies/<slug:study>/"

global_routes = [
    path(f"{ASSIGNMENT}label/", labelling_api.LabelView.as_view(), name="api-label"),
    path(f"{ASSIGNMENT}skip/", labelling_api.SkipView.as_view(), name="api-skip"),
]
# The /-/ keeps these pages from hiding a study that is named "new" or "rubric".
pages = [
    path("label/", labelling.show_label_home, name="label-home"),
    path("label/<slug:study>/", labelling.show_label_page, name="label"),
    path("label/<slug:study>/queue/", labelling.lease_queue, name="label-queue"),
    path("label/<slug:study>/<uuid:key>/", labelling.get_assignment, name="label-sheet"),
    path("label/<slug:study>/differences/", calibration.list_differences, name="differences"),
    path(
        "label/<slug:study>/differences/<uuid:key>/", calibration.show_difference, name="difference"
    ),
    path("studies/", studies.list_studies, name="studies"),
    path("studies/-/new/", studies.draw_study, name="new-study"),
    path("studies/-/rubric/", rubric.show_rubric, name="rubric"),
    path("studies/-/rubric/<int:version>/", rubric.show_rubric, name="rubric-version"),
    path("studies/-/rubric/revise/", rubric.edit_rubric, name="revise-rubric"),
    path(STUDY, studies.show_study, name="study"),
    path(f"{STUDY}change/", studies.change_study, name="change-study"),
    path(f"{STUDY}rounds/", rounds.show_rounds, name="rounds"),
    path(f"{STUDY}conflicts/", adjudication.list_conflicts, name="conflicts"),
    path(f"{STUDY}conflicts/<int:item>/", adjudication.adjudicate_conflict, name="adjudicate"),
]
api = [
    path(f"{STUDY}next/", labelling_api.NextView.as_view(), name="api-next"),
    path(f"{STUDY}rubric/", labelling_api.StudyRubricView.as_view(), name="api-study-rubric"),
    path("studies/", studies_api.Studies.as_view(), name="api-studies"),
    path(STUDY, studies_api.OneStudy.as_view(), name="api-study"),
    path(f"{STUDY}rounds/", studies_api.Rounds.as_view(), name="api-rounds"),
    path(f"{STUDY}annotators/", studies_api.Annotators.as_view(), name="api-annotators"),
    path(f"{STUDY}exclusions/", studies_api.Exclusions.as_view(), name="api-exclusions"),
    path(f"{STUDY}conflicts/", studies_api.Conflicts.as_view(), name="api-conflicts"),
    path(f"{STUDY}conflicts/<int:item>/", studies_api.Adjudicate.as_view(), name="api-adjudicate"),
    path("sample/", studies_api.SamplePreview.as_view(), name="api-sample"),
    path("rubric/", studies_api.ProjectRubric.as_view(), name="api-rubric"),
]
