import os
import time

import pytest

from mother_minion.backoff import Backoff
from mother_minion.errors import MotherError, Outage, Refusal
from mother_minion.link import journal as journal_module
from mother_minion.link import sender, spool
from mother_minion.link.journal import Journal, failure, reference

JOB = {"jid": "20260131093000123456", "fun": "test.ping"}
PONG = {"retcode": 0, "success": True, "return": True}


@pytest.fixture
def journal(settings):
    journal = Journal(settings.state)
    assert journal.claim(JOB)
    return journal


def send(client, journal):
    sender.send_returns(client, journal, journal.has_result)


def test_a_job_is_claimed_once_even_after_its_return_is_stored(journal, settings):
    assert not journal.claim(JOB)
    journal.close(JOB)
    assert not Journal(settings.state).claim(JOB)
    assert journal.held() == []


def test_a_job_starts_once(journal):
    with journal.starting(JOB) as first:
        assert first
    with journal.starting(JOB) as second:
        assert not second


def test_a_job_given_a_made_up_return_never_starts(journal):
    assert journal.settle(JOB, failure("cancelled"))
    with journal.starting(JOB) as fresh:
        assert not fresh


def test_no_return_is_made_up_for_a_live_job_or_over_a_real_one(journal):
    with journal.starting(JOB):
        assert not journal.settle(JOB, failure("gone"))
        journal.finish(JOB, PONG)
    assert journal.settle(JOB, failure("gone"))
    assert journal.result(JOB) == PONG


def test_only_an_unstarted_job_that_is_still_awaited_resumes(journal, monkeypatch):
    journal.note_heartbeat()
    assert journal.may_resume(JOB)
    with monkeypatch.context() as patch:
        later = time.monotonic() + 91
        patch.setattr(time, "monotonic", lambda: later)
        assert not journal.may_resume(JOB)
    with monkeypatch.context() as patch:
        patch.setattr(journal_module, "_boot_id", lambda: "another boot")
        assert not journal.may_resume(JOB)
    with journal.starting(JOB):
        pass
    assert not journal.may_resume(JOB)


def test_finished_jids_are_forgotten_after_a_day_and_held_jobs_never(journal, settings):
    done = {"jid": "20260131093000000000"}
    journal.claim(done)
    journal.close(done)
    journal.finish(JOB, PONG)
    for path in (settings.state / "journal").glob("*/*"):
        os.utime(path, (0, 0))
    journal.prune()
    assert journal.claim(done)
    assert journal.result(JOB) == PONG


def test_one_jid_is_a_separate_run_for_each_minion_behind_a_gateway(journal):
    assert journal.claim({**JOB, "minion": "../a"})
    assert journal.claim({**JOB, "minion": "b"})
    assert sorted(reference(job).get("minion", "") for job in journal.held()) == ["", "../a", "b"]


def test_a_jid_is_never_a_path(journal):
    with pytest.raises(MotherError, match="not a jid"):
        journal.claim({"jid": "../../etc/cron.d/x"})


@pytest.mark.parametrize("answer", [(503, {}), (401, {"code": "key_unknown"}), (404, b"a proxy's page")])
def test_a_return_stays_on_disk_until_it_is_stored(client, service, journal, answer):
    journal.finish(JOB, PONG)
    service.routes["returns"] = lambda body: answer
    with pytest.raises((Outage, Refusal)):
        send(client, journal)
    assert journal.held() == [JOB]
    service.routes["returns"] = lambda body: {}
    send(client, journal)
    assert journal.held() == []


def test_a_return_that_the_service_cannot_take_becomes_a_failure_that_says_why(client, service, journal):
    journal.finish(JOB, PONG)
    service.routes["returns"] = lambda body: (413, {"code": "quota", "detail": "full"}) if body["success"] else {}
    send(client, journal)
    assert service.requests[-1][1]["return"].startswith("The job ended with retcode 0, but")
    assert journal.held() == []


def test_a_return_past_the_limit_is_not_uploaded(client, service, journal, monkeypatch):
    monkeypatch.setattr(sender, "MAX_RETURN_BYTES", 10)
    journal.finish(JOB, {**PONG, "return": "x" * 20})
    service.routes["returns"] = lambda body: {}
    send(client, journal)
    assert "it has 22 bytes and the limit is 10" in service.requests[0][1]["return"]


def test_one_bad_event_costs_no_other(client, service, settings):
    stored = []

    def events(body):
        tags = [event["tag"] for event in body["events"]]
        return (400, {"code": "invalid"}) if "bad" in tags else stored.extend(tags) or {}

    service.routes["events"] = events
    for tag in ("a", "bad", "b"):
        spool.add_event(settings.state, tag, {})
    sender.send_spooled(client, settings.state)
    assert stored == ["a", "b"]
    assert spool.Spool(settings.state, "events").waiting() == []


def test_the_spool_is_bounded_and_keeps_the_newest(settings, monkeypatch):
    monkeypatch.setattr(spool, "MAX_ENTRIES", 2)
    for tag in "abc":
        spool.add_event(settings.state, tag, {})
    assert [path.read_text()[8] for path in spool.Spool(settings.state, "events").waiting()] == ["b", "c"]
    with pytest.raises(MotherError, match="the limit is 32000"):
        spool.add_event(settings.state, "big", "x" * 40_000)


def test_a_beacon_past_the_limit_does_not_drop_those_that_came_with_it(settings, caplog):
    beacons = [{"tag": tag, "data": data} for tag, data in [("a", {}), ("big", "x" * 40_000), ("b", {})]]
    spool.add_events(settings.state, beacons)
    assert [path.read_text()[8] for path in spool.Spool(settings.state, "events").waiting()] == ["a", "b"]
    assert "Dropping the event big" in caplog.text


def test_back_off_doubles_to_its_cap_with_jitter():
    backoff = Backoff(1, 8)
    delays = [backoff.next() for _ in range(20)]
    assert all(ceiling / 2 <= delay <= ceiling for delay, ceiling in zip(delays, [1, 2, 4] + [8] * 17))
    assert len(set(delays)) == 20
    backoff.reset()
    assert backoff.next() <= 1
