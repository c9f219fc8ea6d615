# The image of spanmark-collector. Build it from the top of the repository:
#
#   docker build -f deploy/Dockerfile -t spanmark-collector .

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -C cmd/spanmark-collector -trimpath -ldflags "-s -w" -o /out/spanmark-collector .
RUN mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/spanmark-collector /usr/local/bin/spanmark-collector
COPY --from=build --chown=10001:10001 /out/data /var/lib/spanmark
COPY collector-config /etc/spanmark
USER 10001:10001
# The configurations keep their state and profiles below the working folder.
WORKDIR /var/lib/spanmark
ENV LISTEN_HOST=0.0.0.0
EXPOSE 4317 4318 4319 13133
ENTRYPOINT ["/usr/local/bin/spanmark-collector"]
CMD ["--config", "/etc/spanmark/jaeger.yaml"]
