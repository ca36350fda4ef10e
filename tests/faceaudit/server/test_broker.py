from kombu import Connection

from faceaudit.server import supervisor


def test_monitor_children_deletes_delivered_messages_and_shrinks_broker_file(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor.time, "sleep", lambda seconds: None)
    path = tmp_path / "broker.sqlite3"
    settings.CELERY_BROKER_URL = f"sqla+sqlite:///{path}"
    with Connection(settings.CELERY_BROKER_URL) as broker, broker.SimpleQueue("default") as queue:
        queue.put("x" * 2_000_000)
        queue.put("pending")
        queue.get_nowait().ack()
        assert path.stat().st_size > 2_000_000
        supervisor.Supervisor("", 0, ["analysis"]).monitor_children(until=iter([False, True]).__next__)
        assert path.stat().st_size < 100_000
        assert queue.get_nowait().payload == "pending"
