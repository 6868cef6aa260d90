"""`export` sends one session with the OpenTelemetry SDK. `collect` prints its URL, and then each
protobuf export that it gets as a line of JSON, until its stdin closes."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "order-7"}
TOOL = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.call.result": "PRIVATE output",
}
CALL: dict[str, str | float] = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "m",
    "gen_ai.input.messages": json.dumps(
        [{"role": "user", "content": "PRIVATE prompt"}]
    ),
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.cache_read.input_tokens": 600,
    "gen_ai.usage.cache_write.input_tokens": 100,
    "gen_ai.usage.output_tokens": 50,
    "gen_ai.usage.cost": 0.25,
}


def export() -> None:
    provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("shop")
    with tracer.start_as_current_span("invoke_agent shop", attributes=AGENT):
        for _ in range(3):
            tracer.start_span("chat m", attributes=CALL).end()
            with tracer.start_as_current_span(
                "execute_tool lookup", attributes=TOOL
            ) as tool:
                tool.record_exception(ValueError("PRIVATE error"))
    provider.shutdown()


class Collector(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        assert self.headers["content-type"] == "application/x-protobuf"
        body = self.rfile.read(int(self.headers["content-length"]))
        request = ExportTraceServiceRequest.FromString(body)
        for group in request.resource_spans:
            for span in (span for scope in group.scope_spans for span in scope.spans):
                assert (len(span.trace_id), len(span.span_id)) == (16, 8)
                assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
        print(
            json.dumps({"path": self.path, "export": MessageToDict(request)}),
            flush=True,
        )
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def collect() -> None:
    server = HTTPServer(("127.0.0.1", 0), Collector)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    {"export": export, "collect": collect}[sys.argv[1]]()
