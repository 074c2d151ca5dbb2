from django.urls import path

from annotator.scoring.api import Evaluators, Forecast, Judgings, OneJudging, Promotions
from annotator.scoring.views import editor, evaluator, jobs, overview

pages = [
    path("evaluators/", overview.list_evaluators, name="evaluators"),
    path("evaluators/costs/", overview.show_costs, name="evaluator-costs"),
    path("evaluators/new/<slug:kind>/", editor.create_evaluator, name="new-evaluator"),
    path("evaluators/<int:pk>/", evaluator.show_evaluator, name="evaluator"),
    path("evaluators/<int:pk>/edit/", editor.edit_evaluator, name="edit-evaluator"),
    path("evaluators/try-outs/<int:pk>/", editor.show_preview, name="try-out"),
    path("evaluators/versions/<int:pk>/forecast/", jobs.show_forecast, name="forecast-judging"),
    path("evaluators/versions/<int:pk>/start/", jobs.start_job, name="start-judging"),
    path("evaluators/versions/<int:pk>/train/", jobs.train_router, name="train-router"),
    path("evaluators/jobs/<int:pk>/", jobs.show_progress, name="judging-progress"),
    path("evaluators/jobs/<int:pk>/control/", jobs.control_job, name="control-judging"),
]
api = [
    path("evaluators/", Evaluators.as_view(), name="api-evaluators"),
    path("evaluators/promote/", Promotions.as_view(), name="api-promote-version"),
    path("judging/", Judgings.as_view(), name="api-judgings"),
    path("judging/estimate/", Forecast.as_view(), name="api-judging-estimate"),
    path("judging/<int:pk>/", OneJudging.as_view(), name="api-judging"),
]
