"""ONNX Runtime sessions on the CPU."""

from typing import Any

import onnxruntime

from resight.base.threads import cores


def open_session(model: bytes | str, threads: int = 0) -> Any:
    onnxruntime.disable_telemetry_events()  # Windows builds ignore ORT_DISABLE_TELEMETRY
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or cores()
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    # Threads that spin between calls would take the cores from decoding and searching.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
