"""Stand-ins for a trigger box, on a pseudo-terminal, and for Braid, on loopback."""

import json
import math
import os
import queue
import select
import struct
import threading
import tty
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class BoxStandIn:
    """Firmware 14, on a clock of its own that moves only as it is asked the time, or in `wait`.

    An Arduino reads pairs of bytes and counts a pulse as it ends, 1000 ticks after it began. Its
    period is a tick longer than its top. It sleeps for 10 ms while it reads a new top, which then
    holds at once, so a timer that has passed it runs on to 65535.

    A Pico takes one command from each packet and counts a pulse as it begins. It rounds a top down
    to its own ticks, and a new one holds from the next period. Neither stops or recounts for that.
    """

    def __init__(self, model="arduino", *, firmware=14, deaf_bytes=0, crystal=1.0):
        self.model, self.firmware, self.deaf_bytes = model, firmware, deaf_bytes
        self.crystal, self.time_s = crystal, 1000.0
        self.top, self.prescaler, self.started_s = 10_000, 64, 0.0
        self.questions, self.garbled, self.mute = 0, False, False
        self.cable_s, self.overruns, self.as_time_passes = 0.00065, 0, lambda: None
        self._runs = [(0, 0.0, self._period_s())]  # of equal periods: the first, its start, length
        self._data, self._reading = b"", threading.Lock()
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port, self._open = os.ttyname(self._slave), True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._open = False
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)

    def now(self):
        return self.time_s

    def wait(self, event, seconds):
        self._read()
        end_s = self.time_s + seconds
        while self.time_s < end_s and not event.is_set():
            self.time_s = min(self.time_s + 0.004, end_s)
            self.as_time_passes()

    def edge_s(self, count):
        """When a pulse leaves; the first has count 0."""
        first, start_s, period_s = next(run for run in reversed(self._runs) if run[0] <= count + 1)
        return start_s + (count + 1 - first) * period_s

    def edges_by(self, time_s):
        first, start_s, period_s = next(run for run in reversed(self._runs) if run[1] <= time_s)
        return first + math.floor((time_s - start_s) / period_s)

    def _tick_s(self):
        return self.prescaler / 16e6 / self.crystal

    def _period_s(self):
        if self.model == "arduino":
            return (self.top + 1) * self._tick_s()
        own_tick_s = {8: 62, 64: 255}[self.prescaler] / 125e6 / self.crystal
        return math.floor(self.top * self._tick_s() / own_tick_s) * own_tick_s

    def _timer(self, time_s):
        edges = self.edges_by(time_s)
        return edges, round((time_s - self.edge_s(edges - 1)) / self._tick_s())

    def _serve(self):
        while self._open:
            select.select([self._master], [], [], 0.01)
            self._read()

    def _read(self):
        with self._reading:
            if not select.select([self._master], [], [], 0)[0]:
                return
            data = self._data + os.read(self._master, 64)
            lost = min(self.deaf_bytes, len(data))
            data, self.deaf_bytes = data[lost:], self.deaf_bytes - lost
            while len(data) >= (size := 5 if data[:2] == b"T=" else 2):
                self._obey(data[:size])
                data = data[size:]
                if self.model == "pico" and not self.deaf_bytes and data[:2] == b"T=":
                    data = b""
            self._data = data

    def _obey(self, command):
        if command[:2] == b"T=":
            self.top = int.from_bytes(command[2:4], "little")
            self.prescaler = {b"1": 8, b"2": 64}[command[4:]]
            if self.started_s is not None:
                self._change_period()
        elif command in (b"S0", b"S1"):
            self._runs = [(0, self.time_s, self._period_s())]
            self.started_s = self.time_s if command == b"S1" else None
        elif command == b"V?":
            self._reply(b"V", self.firmware)
        elif command[:1] == b"P" and not self.mute:
            self.questions += 1
            self.time_s += 0.00065
            self._reply(b"P", command[1], after_s=0.00065)

    def _change_period(self):
        arduino = self.model == "arduino"
        edges, ticks = self._timer(self.time_s + self.cable_s + 0.01 * arduino)
        if arduino and ticks > self.top:
            self.overruns += 1
            self._runs.append((edges, self.edge_s(edges - 1), 2**16 * self._tick_s()))
        first = edges + (not arduino or ticks > self.top)
        self._runs.append((first, self.edge_s(first - 1), self._period_s()))

    def _reply(self, letter, tag, after_s=0.0):
        pulse, ticks = (0, 0) if self.started_s is None else self._timer(self.time_s)
        pulse += self.model == "arduino" and ticks >= 1000
        wrong = self.garbled and self.questions % 2
        body = struct.pack("<BIH", tag, pulse + 7 * wrong, ticks)
        self.time_s += after_s
        os.write(self._master, letter + b"\7" + body + bytes([(sum(body) + wrong) % 256]))


class BraidStandIn(ThreadingHTTPServer):
    """Braid's model server, with pose API 3."""

    def __init__(self, calibration_xml):
        super().__init__(("127.0.0.1", 0), _Events)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calibration_xml, self.outbox, self.clients = calibration_xml, queue.SimpleQueue(), 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.hang_up()
        self.shutdown()
        self.server_close()

    def hang_up(self):
        self.outbox.put(None)

    def send(self, kind, body, frame, time_s=None, version=3):
        self.outbox.put(_event(kind, body, frame, time_s, version))

    def update(self, obj_id, frame, position_m, time_s=None, *, born=False):
        terms = ["P00", "P01", "P02", "P11", "P12", "P22", "P33", "P44", "P55"]
        row = {"obj_id": obj_id, "frame": frame, "xvel": 0.1, "yvel": 0.2, "zvel": 0.3}
        row |= dict(zip("xyz", position_m, strict=True)) | {k: int(k[1:]) / 1e6 for k in terms}
        for kind in ["Birth"] * born + ["Update"]:
            self.send(kind, row, frame, time_s)


def _event(kind, body, frame=0, time_s=None, version=3):
    envelope = {"v": version, "msg": {kind: body}, "latency": None, "synced_frame": frame}
    return f"event: braid\ndata: {json.dumps(envelope | {'trigger_timestamp': time_s})}\n\n"


class _Events(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.close_connection = True
        if self.path != "/events" or self.headers["Accept"] != "text/event-stream":
            self.send_error(400)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.server.clients += 1
        text = _event("CalibrationFlydraXml", self.server.calibration_xml)
        try:
            while text is not None:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))
                text = self.server.outbox.get()
        except OSError:
            pass

    def log_message(self, *arguments):
        pass
