"""Starts the node executable that is named, and fails unless it gets ready without compiling."""

import os
import subprocess
import sys

from pc_selforder.ros.dds import stay_on_loopback

if __name__ == "__main__":
    stay_on_loopback(os.environ)
    with subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, text=True) as node:
        try:
            for line in node.stderr:
                print(line, end="")
                assert "Compiling" not in line, "doctor should have compiled everything"
                if "Ready" in line:
                    break
            else:
                sys.exit("the node ended before it was ready")
        finally:
            node.terminate()
