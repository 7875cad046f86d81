.PHONY: build test lint clean release

build:
	go build -o bin/tally ./cmd/tally

test:
	go test -race ./...

lint:
	go vet ./...
	golangci-lint run

clean:
	rm -rf bin dist

release: test
	goreleaser release --clean
