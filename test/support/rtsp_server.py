"""A minimal RTSP server on loopback that sends H.264 over interleaved TCP (RFC 2326, RFC 6184)."""

import base64
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

import av

USER = "admin"
PASSWORD = "s3cret"
RTP_CLOCK_HZ = 90_000
PAYLOAD_TYPE = 96
SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n"
    f"m=video 0 RTP/AVP {PAYLOAD_TYPE}\r\na=rtpmap:{PAYLOAD_TYPE} H264/{RTP_CLOCK_HZ}\r\na=control:video\r\n"
)


class RtspHandler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while request_line := self.rfile.readline().decode():
                method = request_line.split()[0]
                is_authorized = self.send_response(method, self.read_headers())
                if method == "PLAY" and is_authorized:
                    self.send_video()
                    if not self.server.stalls:
                        return

    def read_headers(self):
        headers = {}
        while line := self.rfile.readline().decode().strip():
            name, _, value = line.partition(": ")
            headers[name] = value
        return headers

    def send_response(self, method, headers):
        token = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        is_authorized = headers.get("Authorization") == f"Basic {token}"
        body = SDP if is_authorized and method == "DESCRIBE" else ""
        lines = [
            "RTSP/1.0 200 OK" if is_authorized else "RTSP/1.0 401 Unauthorized",
            f"CSeq: {headers['CSeq']}",
            f"Content-Length: {len(body)}",
        ]
        if not is_authorized:
            lines.append('WWW-Authenticate: Basic realm="camera"')
        elif method == "SETUP":
            lines += ["Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"]
        self.wfile.write("\r\n".join([*lines, "", body]).encode())
        return is_authorized

    def send_video(self):
        sequence_number = 1
        for frame_index, access_unit in enumerate(self.server.access_units):
            nal_units = [unit.rstrip(b"\0") for unit in access_unit.split(b"\0\0\1")[1:]]
            timestamp = RTP_CLOCK_HZ + frame_index * RTP_CLOCK_HZ // self.server.rate_hz
            for index, nal_unit in enumerate(nal_units, 1):
                marker = 0x80 if index == len(nal_units) else 0
                packet = struct.pack(">BBHII", 0x80, marker | PAYLOAD_TYPE, sequence_number, timestamp, 1) + nal_unit
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
                sequence_number += 1


@contextmanager
def serve_rtsp(h264_path, rate_hz, *, first_frame_index=0, stalls=False):
    """Yield the URL, with credentials, of a server that sends the raw H.264 file once to each client.

    Afterwards it closes the connection or, with `stalls`, keeps it open without sending.
    """
    with av.open(str(h264_path)) as container:
        access_units = [bytes(packet) for packet in container.demux() if packet.size]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RtspHandler) as server:
        server.daemon_threads = True
        server.access_units = access_units[first_frame_index:]
        server.rate_hz = rate_hz
        server.stalls = stalls
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{server.server_address[1]}/live"
        finally:
            server.shutdown()
