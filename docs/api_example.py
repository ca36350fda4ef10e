"""From a directory of faces to a report, through the REST API.

FACEAUDIT_TOKEN=... python api_example.py http://127.0.0.1:8000 faces/ ratings.csv untrained-64 out/
"""

import os
import sys
import time
from pathlib import Path

import httpx

server_url, image_directory, ratings_path, model, output_directory = sys.argv[1:]
api = httpx.Client(
    base_url=f"{server_url}/api/", headers={"Authorization": f"Token {os.environ['FACEAUDIT_TOKEN']}"}, timeout=300
)


def send_request(method, path, **options):
    response = api.request(method, path, **options)
    if response.is_error:
        sys.exit(f"{method} {path}: {response.text}")
    return response


def wait_for_job(resource):
    while True:
        job = send_request("GET", f"jobs/{resource['job']}/").json()
        if job["state"] not in ("queued", "running"):
            break
        time.sleep(0.5)
    if job["state"] != "done":
        sys.exit(f"{job['title']}: {job['state']}. {job['error']}")


project = send_request("POST", "projects/", json={"name": "From a script", "slug": f"script-{time.time_ns()}"}).json()

# A request takes up to 100 files. `paths` keeps their directories, so that equal names stay apart.
upload = send_request("POST", "imports/", json={"project": project["id"], "more": True}).json()
paths = sorted(path for path in Path(image_directory).rglob("*") if path.is_file())
for start in range(0, len(paths), 100):
    batch = paths[start : start + 100]
    names = [path.relative_to(image_directory).as_posix() for path in batch]
    files = [("files", (path.name, path.read_bytes())) for path in batch]
    send_request("POST", f"imports/{upload['id']}/files/", data={"more": True, "paths": names}, files=files)
upload = send_request("POST", f"imports/{upload['id']}/files/", json={"name": Path(image_directory).name}).json()
wait_for_job(upload)
image_set = upload["image_set"]

file = {"file": (Path(ratings_path).name, Path(ratings_path).read_bytes())}
preview = send_request("POST", "ratings/", data={"image_set": image_set, "preview": True}, files=file).json()
print(preview["summary"], "Names with no image:", preview["unmatched"])
source = send_request("POST", "ratings/", data={"image_set": image_set}, files=file).json()

# For one of NVIDIA's models, read its licence and add "accept_licence": True.
scoring = send_request("POST", "scorings/", json={"image_set": image_set, "model": model}).json()
wait_for_job(scoring)

# The report follows by itself once the scores and ratings are in.
reports = []
while not reports:
    time.sleep(0.5)
    reports = send_request("GET", "reports/", params={"scoring": scoring["id"]}).json()["results"]
wait_for_job(reports[0])
report = send_request("GET", f"reports/{reports[0]['id']}/").json()
print(*report["summary"]["caveats"], *report["summary"]["findings"], sep="\n")

Path(output_directory).mkdir(exist_ok=True)
Path(output_directory, "report.html").write_bytes(send_request("GET", f"reports/{report['id']}/html/").content)
labels = send_request("GET", f"ratings/{source['id']}/export/labels/", params={"format": "xlsx"})
Path(output_directory, "labels.xlsx").write_bytes(labels.content)
