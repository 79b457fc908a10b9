ARG BUILD_IMAGE=golang:1.26
ARG BASE_IMAGE=gcr.io/distroless/static-debian12:nonroot

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/producer \
      -ldflags="-s -w -X $(go list -m)/pipeline.version=$VERSION" ./cmd/producer \
 && mkdir /out/state

FROM $BASE_IMAGE
COPY --from=build /out/producer /usr/local/bin/producer
# A new volume takes its owner from the folder that it covers.
COPY --from=build --chown=65532:65532 /out/state /var/lib/fulldelta
USER 65532:65532
WORKDIR /etc/fulldelta
ENTRYPOINT ["/usr/local/bin/producer"]
CMD ["run"]
