import signal

import pytest

from pc_selforder.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in `tmp_path`. Returns its output, or its error if `fails`."""
    monkeypatch.chdir(tmp_path)
    on_terminate = signal.getsignal(signal.SIGTERM)

    def run(*arguments, fails=False):
        status = main(list(map(str, arguments)))
        output = capsys.readouterr()
        assert status == fails, output.err
        return output.err if fails else output.out + output.err

    yield run
    signal.signal(signal.SIGTERM, on_terminate)
