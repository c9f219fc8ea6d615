package main

import "testing"

func TestOtherOutputIsNoDamage(t *testing.T) {
	log := "listening\n" + "shop-1  | " + line(t, 1, 3) + `{"level":"info"}` + "\n"
	spanmark(t, log, "report", "-", "--strict").want(t, 0, "skipped 2 lines of other output")
	cut := "shop-1  | " + line(t, 2, 3)[:100]
	spanmark(t, log+cut, "report", "-", "--strict").want(t, 1, "line 4: the JSON is cut short")
}

func TestFromNamesTheFormat(t *testing.T) {
	log := `{"threads":["main"]}` + "\n" + line(t, 1, 3)
	spanmark(t, log, "report", "-", "--from", "otlp-json").want(t, 0, "skipped 1 line")
	spanmark(t, log, "report", "-", "--from", "zipkin").want(t, 2, "want one of", "otlp-json")
}
