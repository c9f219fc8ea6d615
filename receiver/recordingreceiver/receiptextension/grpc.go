package receiptextension

import (
	"context"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"

	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

const exportMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

func (*issuer) GetGRPCClientOptions(context.Context) ([]grpc.DialOption, error) {
	exporter := receipt.NewExporter()
	intercept := func(
		ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
			return err
		}
		if r := receipt.FromContext(ctx); r != nil && method == exportMethod {
			noteCall(r, exporter, request, reply)
		}
		return nil
	}
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(intercept)}, nil
}

// noteCall notes nothing if it cannot read a message, so the spans stay unconfirmed.
func noteCall(r *receipt.Receipt, by receipt.Exporter, request, reply any) {
	encodedRequest, err := encode(request)
	if err != nil {
		return
	}
	encodedReply, err := encode(reply)
	if err != nil {
		return
	}
	answer := ptraceotlp.NewExportResponse()
	if answer.UnmarshalProto(encodedReply) == nil {
		noteAnswer(r, by, encodedRequest, answer)
	}
}

// encode is the way to read a message of the exporter, whose type is internal to pdata.
func encode(message any) ([]byte, error) {
	buffers, err := encoding.GetCodecV2(proto.Name).Marshal(message)
	if err != nil {
		return nil, err
	}
	defer buffers.Free()
	return buffers.Materialize(), nil
}
