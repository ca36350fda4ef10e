"""Requests every URL at every access level. A new URL fails here until it is listed in URL_NAMES_BY_LEVEL."""

import re

from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.urls import get_resolver

from annotation.prolific.models import Order
from faceaudit.projects.models import AuditLogEntry, Role
from faceaudit.projects.services import set_recruitment_access
from tests.support.helpers import iterate_routes
from tests.support.raters import RaterClient

# Access levels below and above the values of Role.
ANONYMOUS = -1
SIGNED_IN = 0
SUPERUSER = 4
LISTED_MODELS = "projects_project|jobs_job|images_image|annotation_study|annotation_participant|analysis_report"
# Patterns of URL names (or routes, if unnamed) by the minimum level for a GET. A write needs at least Role.EDITOR.
URL_NAMES_BY_LEVEL = {
    ANONYMOUS: """
        / /admin/ index login logout join prolific_webhook health
        page /s/<slug>/(start/|finish/|trials/<trial_id>/(image)?)""",
    SIGNED_IN: f"""
        autocomplete jsi18n view_on_site app_list /admin/<url> password_change password_change_done
        ({LISTED_MODELS})_changelist projects_project_add /admin/auth/user/<object_id>/
        api_token schema api_docs api-root
        api-(projects|imports|sets|images|tables|studies|ratings|raters|scorings|reports|jobs|prolific|orders)-list
        api-checkpoints-list
        api-tables-from-(folders|file-names) api-prolific-destinations api-studies-from-design""",
    Role.VIEWER: """
        project downloads download_(scores|table|report|report_files|bundle|ratings|labels|raters|images) report
        download_study_design compare_raters api-studies-design api-ratings-(traits|comparison)
        report_document report_images study preview_study review skipped_files duplicates crops framed_picture picture
        api-(projects|imports|sets|images|tables|studies|ratings|raters|scorings|reports|jobs)-detail
        api-sets-(crops|skipped) api-images-picture api-tables-rows api-studies-progress api-scorings-(export|scores)
        api-studies-texts
        api-ratings-(agreement|decisions|labels|export-(images|labels|raters|ratings))
        api-reports-(bundle|export|html|zip) api-checkpoints-detail""",
    Role.EDITOR: """
        upload_(images|table|ratings) use_(folders|file_names) new_report run_probes plan_study rate_extremes
        score_images remove_scoring new_study project_contents replace_image api-images-file
        delete_(set|image|table|ratings|checkpoint|report)
        api-(sets|images|tables|ratings|checkpoints|scorings|reports)-dependents
        edit_(study|questions|texts|crop) set_study_state simulate_study rater decide_on_image cancel_job retry_job
        prolific prolific_(act|draft|attach|places|budget|order|submissions|demographics) withdraw_(submission|rater)
        copy_study import_study_design pool_ratings api-studies-copy api-ratings-pool
        prolific_(compare|exclusions|edit_draft|test|concurrency|screeners|screener|quotas)
        api-prolific-(draft|concurrency|test-study|messages|screeners|filters|filter-sets)
        api-studies-(prolific-comparison|prolific-exclusions|undo-prolific-exclusions)
        api-imports-files api-images-crop api-studies-(demographics|questions|simulate|state) api-jobs-(cancel|retry)
        api-ratings-(review|withdraw) api-raters-decide api-reports-(extremes|plan|probes)
        api-prolific-(detail|attach|budget|pause|submissions|subscribe|sync) api-orders-(detail|confirm|settle)""",
    Role.OWNER: """
        project_(settings|log) rename_project delete_project prolific_csv
        api-projects-(delete|invite|uninvite|log|set-role|team)""",
    SUPERUSER: """
        import_folder auth_user_(changelist|add|history|delete|change|password_change) api-users-(list|detail)""",
}
# Any request may write to these apps' tables.
ACCOUNT_APP_LABELS = {"sessions", "axes", "authtoken", "admin"}


def dump_database_rows():
    """Return the rows of every model that a forbidden request must not change. Downloads add to the audit log."""
    models = [
        model
        for model in apps.get_models()
        if model._meta.app_label not in ACCOUNT_APP_LABELS and model is not AuditLogEntry
    ]
    return {model: list(model.objects.order_by("pk").values()) for model in models}


def iterate_urls():
    """Yield (URL, minimum level for a GET), with the parameters of `populated_project` filled in."""
    for name, route in iterate_routes(get_resolver().url_patterns):
        levels = [
            level
            for level, patterns in URL_NAMES_BY_LEVEL.items()
            if any(re.fullmatch(pattern, name or route) for pattern in patterns.split())
        ]
        assert len(levels) == 1, f"{name or route} must be listed exactly once in URL_NAMES_BY_LEVEL."
        url = re.sub(r"<side\w*>", "160", route).replace("<slug>", "faces").replace("<app_label>", "projects")
        if name != "logout":
            yield re.sub(r"<\w+>", "1", url), levels[0]


def create_clients(project):
    """Return {name: (access level, client)}."""
    clients = {"anonymous": (ANONYMOUS, Client()), "rater": (ANONYMOUS, RaterClient("p9").client)}
    for name, level in {"outsider": SIGNED_IN, **{role.label: role for role in Role}}.items():
        user = User.objects.create_user(name, is_staff=True)
        set_recruitment_access(user)
        if level != SIGNED_IN:
            project.memberships.create(user=user, role=level)
        client = Client()
        client.force_login(user)
        clients[name] = level, client
    return clients


def check_request(client, client_name, level, method, url, min_level):
    required_level = min_level if method == "get" or min_level <= SIGNED_IN else max(min_level, Role.EDITOR)
    is_allowed = level >= required_level
    if is_allowed and method != "get" and level >= Role.EDITOR:
        # The request could modify the data.
        return
    response = getattr(client, method)(url)
    case = client_name, method, url
    assert response.status_code < 500, case
    policy = response["Content-Security-Policy"]
    # A report has inline styles, and so may load nothing and run no script.
    assert policy.startswith("default-src 'none'" if "unsafe" in policy else "default-src 'self'"), case
    content = b"" if url.startswith(("/s/", "/api/schema/")) else response.getvalue()
    if not is_allowed:
        redirects_to_login = response.status_code == 302 and response.url.startswith("/admin/login/")
        assert redirects_to_login or response.status_code in (401, 403, 404, 405), case
    elif min_level > SIGNED_IN:
        assert response.status_code not in (401, 403, 404), case
    # The rows have "secret" in their names, and raters' real IDs start with "secret-id".
    assert level >= Role.VIEWER or b"secret" not in content, case
    assert level >= Role.EDITOR or b"secret-id" not in content, case


def test_every_url_allows_only_listed_access_levels(populated_project):
    Order.create_note(populated_project.image_sets.get().rating_sources.get().study, "A secret note", None)
    clients = create_clients(populated_project)
    original_rows = dump_database_rows()
    for url, min_level in iterate_urls():
        for name, (level, client) in clients.items():
            for method in ("get", "post", "put", "patch", "delete"):
                check_request(client, name, level, method, url, min_level)
    assert dump_database_rows() == original_rows

    viewer, editor, owner = (clients[name][1] for name in ("Viewer", "Editor", "Owner"))
    for client in (viewer, editor):
        for url in ("/admin/ratings/1/raters/", "/admin/ratings/1/ratings/", "/api/ratings/1/export/raters/"):
            assert client.get(f"{url}?identify=1").status_code == 403
        assert client.patch("/api/projects/1/", {"name": "x"}, "application/json").status_code == 403
    assert b"secret-id0" in owner.get("/admin/ratings/1/raters/?identify=1").getvalue()
    form = {"image_set": 1, "model": "untrained-256"}
    assert [client.post("/api/scorings/", form).status_code for client in (viewer, editor)] == [400, 201]
