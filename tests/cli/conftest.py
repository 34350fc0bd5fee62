import http.server
import json
import threading

import pytest


@pytest.fixture
def metadata(machine):
    """A loopback mock of Azure's metadata service."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200 if self.headers["Metadata"] == "true" and "api-version=" in self.path else 400)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.body = json.dumps({"compute": {"vmSize": "Standard_ND96isr_H100_v5"}}).encode()
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    machine.env["MUSTER_IMDS_ENDPOINT"] = f"127.0.0.1:{server.server_port}"
    yield server
    server.shutdown()
    server.server_close()
