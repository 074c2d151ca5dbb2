"""Builders of OTLP requests in JSON, for made-up conversations."""

import json
from base64 import b64encode

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

START = 1_800_000_000 * 10**9


def build_pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def encode_messages(*messages):
    return json.dumps(
        [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in messages]
    )


def get_trace_id(number):
    return f"{0xABCDEF0123456789ABCDEF0123450000 + number:032x}"


def build_span(trace_number, index, attributes, name="span"):
    """Return span `index` of a trace. Span 0 is the root, and the parent of the others."""
    start = START + (trace_number * 100 + index) * 10**9
    return {
        "traceId": get_trace_id(trace_number),
        "spanId": f"{trace_number + 1:08x}{index:08x}",
        "parentSpanId": f"{trace_number + 1:08x}{0:08x}" if index else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + (10**8 if index else 90 * 10**9)),
        "attributes": build_pairs(attributes),
    }


def build_trace(number=0, text="Cancel it.", session=None, tool="cancel_reservation", history=()):
    """Return a root span, a model call and a tool run."""
    common = {"session.id": session} if session else {}
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": encode_messages(*history, ("user", text)),
        "gen_ai.output.messages": encode_messages(("assistant", "One moment.")),
    }
    run = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.arguments": json.dumps({"reservation_id": f"R{number}"}),
        "gen_ai.tool.call.result": '{"status": "cancelled"}',
    }
    return [
        build_span(number, index, fields | common) for index, fields in enumerate(({}, chat, run))
    ]


def build_request(records, resource=None, signal="Spans"):
    attributes = build_pairs({"service.name": "support"} if resource is None else resource)
    scope = {"spans" if signal == "Spans" else "logRecords": records}
    return {
        f"resource{signal}": [{"resource": {"attributes": attributes}, f"scope{signal}": [scope]}]
    }


def encode_protobuf(request):
    """Return `request` as protobuf, whose own JSON has ids in base64 where OTLP's has hex."""

    def convert_ids(fields):
        return {
            name: b64encode(bytes.fromhex(value)).decode() if name.endswith("Id") else value
            for name, value in fields.items()
        }

    message = (
        ExportLogsServiceRequest() if "resourceLogs" in request else ExportTraceServiceRequest()
    )
    return ParseDict(
        json.loads(json.dumps(request), object_hook=convert_ids), message
    ).SerializeToString()
