"""Runs a command, and then prints its peak memory in bytes. A large process's child would start from its parent's."""

import resource
import subprocess
import sys

if __name__ == "__main__":
    status = subprocess.call(sys.argv[1:])
    print(f"\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024}")
    sys.exit(status)
