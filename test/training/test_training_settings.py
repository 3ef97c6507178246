"""Presets, a user's file and flags, and what is refused."""

import pytest

from training.settings import PRESETS, load_settings


def test_flags_override_the_file_which_overrides_its_base(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("base: paper\nscorer: {theta: 3, phi: 0.2, schedule: {learning_rate: 1e-3}}")
    scorer = load_settings(str(path), ["scorer.theta=4", "scorer.share_head=False"])["scorer"]
    assert (scorer["theta"], scorer["phi"], scorer["share_head"]) == (4, 0.2, False)
    assert (scorer["schedule"]["learning_rate"], scorer["schedule"]["batch"]) == (0.001, 128)


def test_an_empty_file_is_the_lidar_preset(tmp_path):
    (tmp_path / "empty.yaml").touch()
    assert load_settings(str(tmp_path / "empty.yaml")) == load_settings("lidar")


def test_every_schedule_takes_a_time_budget():
    assert (
        load_settings("lidar", ["scorer.schedule.seconds=9"])["scorer"]["schedule"]["seconds"] == 9
    )


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("scorer.thta=3", "unknown setting scorer.thta; expected one of .*theta"),
        ("scorer.theta=1", "theta must be a whole number, 2 or more"),
        ("scorer.theta=2.5", "whole number"),
        ("scorer.shape.tau=0", "tau must be a number"),
        ("scorer.schedule.batch=0", "batch must be a whole number, 1 or more"),
        ("scorer.schedule.learning_rate=inf", "learning_rate must be a number"),
        ("scorer.schedule.learning_rate=fast", "but is 'fast'"),
        ("scorer.gradient=magic", "coordinates or straight-through or mask"),
        ("encoder.crop=maybe", "true or false"),
        ("real_share=2", "from 0 to 1"),
        ("encoder=3", "expected encoder.{shape"),
        ("scorer.theta", "expected NAME=VALUE"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(flag, cause):
    with pytest.raises(ValueError, match=cause):
        load_settings("paper", [flag])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gian: 3", "unknown setting gian"),
        ("a: [", "expected"),
        ("[1]", "found"),
        ("base: x", "base"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ValueError, match=rf"(?s)mine\.yaml: .*{cause}"):
        load_settings(str(tmp_path / "mine.yaml"))


def test_config_shows_every_preset(repository):
    names = sorted(path.name for path in PRESETS.glob("*.yaml"))
    assert "paper.yaml" in names
    for name in names:
        assert (repository / "config" / name).read_bytes() == (PRESETS / name).read_bytes()


def test_a_flag_turns_off_the_sampling_that_a_shipped_file_turns_on(repository):
    short = str(repository / "config" / "classification-short.yaml")
    sampled = str(repository / "config" / "uld-sampled.yaml")
    tasks = load_settings(short, ["classification.sample=0"], ("tasks",))
    assert tasks["classification"]["sample"] == 0
    assert load_settings(sampled)["encoder"]["sample"]["size"] > 0
    assert load_settings(sampled, ["encoder.sample.size=0"])["encoder"]["sample"]["size"] == 0
