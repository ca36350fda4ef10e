"""A REST API client that performs a researcher's operations on a running installation."""

import itertools

import httpx

from tests.support.helpers import build_zip, encode_image, make_seeded_image
from tests.support.installation import wait_until

_slug_counter = itertools.count()


class ResearcherClient:
    """A `resource` is an API response body that has a `job` field, such as an import, a study or a scoring."""

    def __init__(self, installation, url=None, **client_options):
        token = installation.run("token").stdout.split()[-1]
        self.http_client = httpx.Client(
            base_url=f"{url or installation.url}/api/",
            headers={"Authorization": f"Token {token}"},
            trust_env=False,
            timeout=60,
            **client_options,
        )

    def send_request(self, method, path, **options):
        response = self.http_client.request(method, path, **options)
        assert response.is_success, response.text
        return response

    def post(self, path, **body):
        return self.send_request("POST", path, json=body).json()

    def get_job(self, resource):
        return self.send_request("GET", f"jobs/{resource['job']}/").json()

    def wait_for_job(self, resource, timeout=120):
        """Return the job of `resource` once it is no longer active."""
        wait_until(lambda: self.get_job(resource)["state"] not in ("queued", "running"), timeout, interval=0.2)
        return self.get_job(resource)

    def wait_for_success(self, resource, timeout=120):
        """Assert that the job of `resource` succeeds, and return `resource`."""
        job = self.wait_for_job(resource, timeout)
        assert (job["state"], job["error"]) == ("done", "")
        return resource

    def start_upload(self, image_count):
        """Upload into a new project, so that no score from another test is reused. Return the import."""
        project = self.post("projects/", name="Lab", slug=f"lab-{next(_slug_counter)}")
        archive = build_zip({f"{seed:02}.png": encode_image(make_seeded_image(seed)) for seed in range(image_count)})
        files = {"files": ("f.zip", archive)}
        return self.send_request("POST", "imports/", data={"project": project["id"]}, files=files).json()

    def upload_images(self, image_count):
        """Return the ID of the new image set, once its import has finished."""
        return self.wait_for_success(self.start_upload(image_count))["image_set"]

    def open_study(self, image_set_id, raters_per_image=3, images_per_rater=2):
        """Create and open a study. No report on the image set is scheduled while the study is open."""
        study = self.post(
            "studies/",
            image_set=image_set_id,
            slug=f"study-{next(_slug_counter)}",
            consent="Agreed?",
            raters_per_image=raters_per_image,
            images_per_rater=images_per_rater,
        )
        self.post(f"studies/{study['id']}/state/", state="open")
        return study
