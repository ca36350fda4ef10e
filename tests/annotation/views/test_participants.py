from annotation.models import Participant
from tests.support.raters import RaterClient


def test_participant_detail_with_posted_decision_logs_it(owner_client, study):
    RaterClient("p1").complete_session()
    url = Participant.objects.get().get_absolute_url()
    assert "has finished" in owner_client.post(url, {"action": "returned"}).text
    html = owner_client.post(url, {"action": "excluded", "reason": "Too fast"}, follow=True).text
    assert "<b>Excluded</b>Inclusion" in html
    assert "excluded. Too fast" in html
