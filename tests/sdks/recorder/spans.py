"""Collects OpenTelemetry spans in memory and encodes them as OTLP JSON."""

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class SpanCollector:
    def __init__(self):
        self._exporter = InMemorySpanExporter()
        self.provider = TracerProvider(resource=Resource({"service.name": "shop"}))
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def encode_otlp(self):
        return MessageToDict(encode_spans(self._exporter.get_finished_spans()))
