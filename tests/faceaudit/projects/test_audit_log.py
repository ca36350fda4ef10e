"""The state changes that the audit log records, and their actors."""

from faceaudit.projects.models import Role
from faceaudit.projects.services import create_invitation
from tests.support.helpers import run_command
from tests.support.prolific import get_member
from tests.support.raters import RaterClient, make_study


def list_entries(project):
    return [str(entry) for entry in project.events.order_by("pk")]


def test_study_changes_are_logged_once_with_their_actor(owner_client, project, image_set, monkeypatch):
    study = make_study(image_set, state="draft", raters_per_image=1, images_per_rater=6)
    url = f"/api/studies/{study.pk}/"
    questions = owner_client.get(url).json()["questions"]
    for _ in range(2):
        owner_client.patch(url, {"consent": "New text."}, "application/json")
        owner_client.put(f"{url}questions/", {"questions": questions[::-1]}, "application/json")
        owner_client.post(f"{url}state/", {"state": "open"})
    RaterClient("p1").complete_session()
    for state in ("open", "paused"):
        owner_client.post(f"/admin/study/{study.pk}/state/", {"state": state})
    monkeypatch.setattr("getpass.getuser", lambda: "operator")
    run_command("close_study", "faces")
    assert list_entries(project) == [
        "member: Changed consent of the study faces",
        "member: Changed the questions of the study faces",
        "member: Opened the study faces",
        "faceaudit: Closed the study faces",
        "member: Opened the study faces",
        "member: Paused the study faces",
        "operator (command line): Closed the study faces",
    ]


def test_invitation_revocation_and_renaming_are_logged_once_with_their_actor(owner_client, project):
    for note in ("First", "Second"):
        create_invitation(project, Role.VIEWER, note, get_member())
    first_id, second_id = project.invitations.order_by("pk").values_list("pk", flat=True)
    for _ in range(2):
        owner_client.post(f"/admin/project/{project.pk}/settings/", {"revoke": first_id})
        owner_client.post(f"/api/projects/{project.pk}/uninvite/", {"id": second_id})
        owner_client.patch(f"/api/projects/{project.pk}/", {"name": "Pilot"}, "application/json")
    assert list_entries(project)[2:] == [
        "member: Revoked the invitation for First, as viewer",
        "member: Revoked the invitation for Second, as viewer",
        "member: Renamed the project from test (test) to Pilot (test)",
    ]
