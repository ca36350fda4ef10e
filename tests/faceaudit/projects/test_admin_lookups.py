"""The query parameters that the admin's lists accept."""

from tests.support.raters import make_study


def test_changelist_with_lookup_outside_list_filter_redirects_to_unfiltered_list(admin_client, image_set):
    make_study(image_set)
    for url in ("annotation/study/?completion_code__startswith=C", "images/image/?path__regex=(", "auth/user/?id=1"):
        assert admin_client.get(f"/admin/{url}").url.endswith("?e=1")
    for state, expected_count in {"open": 1, "closed": 0}.items():
        url = f"/admin/annotation/study/?state__exact={state}&image_set__project__id__exact={image_set.project_id}"
        assert admin_client.get(url).context["cl"].result_count == expected_count
