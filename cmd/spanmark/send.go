package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spanmark/spanmark/internal/cli/send"
	"github.com/spanmark/spanmark/internal/termtext"
)

const firstAnswer = 3 * time.Second

func (a *app) sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send IN...",
		Short: "Send inputs to Jaeger or any OTLP endpoint",
		Long: `Send delivers the spans of its inputs over OTLP.

It honours the OTEL_EXPORTER_OTLP_* variables: the endpoint, protocol, headers,
certificates, compression and timeout. Flags win over them. --header is for an
input that is a URL, and is never sent to the endpoint.`,
		Example: `  spanmark send profile.json.gz
  spanmark send recordings/ --endpoint http://localhost:4317 --protocol grpc
  OTEL_EXPORTER_OTLP_HEADERS=api-key=KEY spanmark send --errors traces.jsonl --endpoint https://otlp.example.com`,
		Args: needInputs,
	}
	out, flags := a.newOutputs(cmd), cmd.Flags()
	opt := send.Options{RequestBytes: send.DefaultRequestBytes, Retry: time.Minute}
	endpoint := flags.String("endpoint", "",
		"the `URL` to send to; one without a path gets /v1/traces (default http://localhost:4318)")
	protocol := flags.String("protocol", "", "the protocol's `name`: "+strings.Join(send.Protocols, ", ")+
		" (default http/protobuf, or grpc for port 4317)")
	choices(cmd, "protocol", send.Protocols)
	flags.Var(size[int]{&opt.RequestBytes}, "request-bytes", "largest request, measured as protobuf")
	flags.Var(duration{&opt.Retry}, "retry", "how long to try a request again; "+
		"unless this is given, an endpoint that never answers gets "+firstAnswer.String())
	opt.Busy = func(answer error) { a.say("%s is busy (%v); trying again for up to %v", opt.URL, answer, opt.Retry) }

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if opt.Target, err = send.Resolve(*endpoint, *protocol, a.getenv); err != nil {
			return usageError{err}
		}
		if !flags.Changed("retry") {
			opt.FirstAnswer = firstAnswer
		}
		res, err := send.Send(cmd.Context(), out.source(cmd.Context(), names), opt)
		for _, message := range res.Messages {
			a.warn("%s", message)
		}
		if res.Accepted > 0 {
			a.say("sent %s to %s", termtext.Count(res.Accepted, "span"), opt.URL)
		}
		for _, note := range res.Notes(a.now()) {
			a.say("%s", note)
		}
		if err == nil && res.Rejected > 0 {
			return fmt.Errorf("%s rejected %s", opt.URL, termtext.Count(res.Rejected, "span"))
		}
		return err
	}
	return cmd
}
