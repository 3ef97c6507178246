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
        ("gain: true", "gain must be a number, 0 or more, but is True"),
        ("scorer: {schedule: {step: 1}}", "scorer.schedule.step; expected one of steps"),
        ("scorer: {schedule: 5}", "expected scorer.schedule.{steps"),
        ("{1: 2}", "unknown setting 1;"),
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


@pytest.mark.parametrize(
    ("in_file", "flags", "length"),
    [
        ("", ["epochs=3"], (0, 3)),
        ("epochs: 3", [], (0, 3)),
        ("", ["steps=0", "epochs=3"], (0, 3)),
        ("steps: 7", ["epochs=3"], (0, 3)),
        ("epochs: 3", ["steps=7"], (7, 3)),
        ("", ["steps=7", "epochs=3"], (7, 3)),
    ],
)
def test_the_length_that_the_user_set_wins(tmp_path, in_file, flags, length):
    (tmp_path / "mine.yaml").write_text(f"scorer:\n  schedule:\n    {in_file}")
    flags = [f"scorer.schedule.{flag}" for flag in flags]
    settings = load_settings(str(tmp_path / "mine.yaml"), flags)
    schedule = settings["scorer"]["schedule"]
    assert (schedule["steps"], schedule["epochs"]) == length
    assert settings["encoder"] == load_settings("lidar")["encoder"]


def test_numbers_and_words_are_read_as_people_type_them():
    flags = [f"scorer.schedule.{flag}" for flag in ("steps=1e4", "optimiser=SGD", "graph=TRUE")]
    schedule = load_settings("lidar", flags)["scorer"]["schedule"]
    assert (schedule["steps"], schedule["optimiser"], schedule["graph"]) == (10_000, "sgd", True)


def test_a_resumed_run_keeps_its_settings_where_the_preset_has_changed():
    earlier = load_settings("lidar", ["gain=3", "scorer.schedule.epochs=2"])
    assert load_settings("lidar", resumed=earlier) == earlier
    with pytest.raises(ValueError, match="has the lidar settings, not the paper ones"):
        load_settings("paper", resumed=earlier)
