package main

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func exporters(ctx context.Context, protocol, address string) (sdklog.Exporter, sdkmetric.Exporter, sdktrace.SpanExporter) {
	if url := "http://" + address; protocol == "grpc" {
		return must(otlploggrpc.New(ctx, otlploggrpc.WithEndpointURL(url), otlploggrpc.WithCompressor("gzip"))),
			must(otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithEndpointURL(url))), must(otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(url)))
	}
	return must(otlploghttp.New(ctx, otlploghttp.WithEndpoint(address), otlploghttp.WithInsecure(), otlploghttp.WithCompression(otlploghttp.GzipCompression))),
		must(otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpoint(address), otlpmetrichttp.WithInsecure())),
		must(otlptracehttp.New(ctx, otlptracehttp.WithEndpoint(address), otlptracehttp.WithInsecure()))
}

func sendFromSDK(protocol, address string) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(check))
	ctx, shop := context.Background(), resource.NewSchemaless(attribute.String("service.name", "shop"))
	toLogs, toMetrics, toTraces := exporters(ctx, protocol, address)

	tracing := sdktrace.NewTracerProvider(sdktrace.WithSyncer(toTraces), sdktrace.WithResource(shop))
	within, span := tracing.Tracer("till").Start(ctx, "checkout")
	logging := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewSimpleProcessor(toLogs)), sdklog.WithResource(shop))
	var record log.Record
	record.SetSeverity(log.SeverityWarn)
	record.SetBody(attribute.StringValue("out of stock"))
	logging.Logger("till").Emit(within, record)
	span.End()

	metering := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(toMetrics)), sdkmetric.WithResource(shop))
	meter := metering.Meter("till")
	must(meter.Int64Counter("sales")).Add(ctx, 3, metric.WithAttributes(attribute.Int("lane", 7)))
	waits := must(meter.Float64Histogram("wait", metric.WithExplicitBucketBoundaries(1)))
	waits.Record(ctx, 0.5)
	waits.Record(ctx, 2)
	check(metering.Shutdown(ctx))
}
