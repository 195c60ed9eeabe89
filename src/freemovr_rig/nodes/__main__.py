"""`python -m freemovr_rig.nodes KIND` starts a node."""

import os
import sys
import traceback
from functools import partial
from importlib import import_module
from types import ModuleType

# Before NumPy loads: idle threads that spin would take cores from the loop.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from freemovr.errors import FreemoVRError, InputError, suggestion
from freemovr_rig import ros_install
from freemovr_rig.keeper import TOLD_TO_STOP, NodeProcess, Pulse

RIG_KINDS = (
    *("cameras", "tracker", "experiment", "io", "display"),
    *("recorder", "simulator", "dashboard", "link"),
)
STANDALONE_KINDS = ("launcher", "display_server", "send_pose")
KINDS = (*RIG_KINDS, "examiner", *STANDALONE_KINDS)


def main() -> int:
    kind = sys.argv[1] if len(sys.argv) > 1 else ""
    try:
        if kind not in KINDS:
            raise InputError(f"There is no node {kind!r}. {suggestion(kind, KINDS)}")
        ros_install.activate()
        import_module("freemovr_rig.ros.links").drop_messages_at_shutdown()
        if kind in STANDALONE_KINDS:
            import_module(f"freemovr_rig.nodes.{kind}").main()
            return 0
        process = NodeProcess()
        return process.run(partial(_run, kind, import_module(f"freemovr_rig.nodes.{kind}")))
    except Exception as error:
        print(f"Error: {_explain(error)}", file=sys.stderr)
        return 1


def _run(kind: str, module: ModuleType, pulse: Pulse) -> int:
    from freemovr_rig.node import Node

    node = None
    try:
        node = Node(kind, pulse)
        module.run(node)
    except Exception as error:
        if node:
            node.say("error", _explain(error))
            node.close(for_good=False)
        else:
            print(f"Error from {kind}: {_explain(error)}", file=sys.stderr)
        return 1
    # A node outside a run may have been replaced by another of its name, and must not fight it.
    interrupted = node.told_to_stop and node.parameters.run
    node.close(for_good=True)
    return TOLD_TO_STOP if interrupted else 0


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, FreemoVRError) else traceback.format_exc()


status = main()
sys.stdout.flush()
os._exit(status)  # rospy leaves threads that can block on a frozen peer for ever
