# A program that records to a volume, and a sidecar that sends what it leaves there when it
# crashes. Put in your own program, your backend, and the image that you built from Dockerfile.
# Native sidecars need Kubernetes 1.29. This has run as processes, but not on a cluster.

apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  securityContext:
    runAsNonRoot: true
    # This shares the volumes, and so the recordings, between the two users.
    fsGroup: 10000
    seccompProfile: {type: RuntimeDefault}
  # The sidecar is stopped after the program, and its last pass takes up to 10 s of this.
  terminationGracePeriodSeconds: 45

  containers:
    - name: shop
      image: shop:1.0
      command: [/shop]
      env:
        - {name: SPANMARK_DIR, value: /recordings/shop}
        - {name: OTEL_SERVICE_NAME, value: shop}
        - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://jaeger:4318"}
      securityContext:
        runAsUser: 10002
        runAsGroup: 10002
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: recordings, mountPath: /recordings}

  initContainers:
    - name: spanmark
      image: spanmark-collector:latest
      imagePullPolicy: IfNotPresent
      restartPolicy: Always
      args: [--config, /etc/spanmark/sidecar.yaml]
      env:
        - {name: RECORDING_DIR, value: /recordings}
        - {name: STATE_DIR, value: /state}
        - {name: JAEGER_ENDPOINT, value: "jaeger:4317"}
      ports:
        - {name: health, containerPort: 13133}
      # The health check fails while the backend is down, so it is for alerts. As a probe it would
      # restart the sidecar, keep the program from starting, or take the pod out of service.
      livenessProbe:
        tcpSocket: {port: health}
        periodSeconds: 30
      resources:
        requests: {cpu: 10m, memory: 128Mi}
      securityContext:
        runAsUser: 10001
        runAsGroup: 10001
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        # The sidecar writes here too, to note in a recording what it has sent.
        - {name: recordings, mountPath: /recordings}
        - {name: state, mountPath: /state}

  # An emptyDir outlasts the restart of a container, but not the pod.
  volumes:
    - {name: recordings, emptyDir: {}}
    - {name: state, emptyDir: {}}
