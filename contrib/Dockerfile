# A tmux of its own for an assistant, apart from your machine's. From the repository's root:
#   docker build -f contrib/Dockerfile -t tmux-mcp .
#   docker run --rm -i tmux-mcp
ARG BUILD_IMAGE=golang:1.25-bookworm
ARG RUN_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
# The binary embeds files from several directories, so all of the source is needed.
COPY . .
RUN CGO_ENABLED=0 go build -buildvcs=false -trimpath -ldflags='-s -w' -o /tmux-mcp .

FROM ${RUN_IMAGE}
RUN command -v tmux || { apt-get update && apt-get install -y --no-install-recommends tmux && rm -rf /var/lib/apt/lists/*; }
RUN useradd --create-home --shell /bin/bash dev
COPY --from=build /tmux-mcp /usr/local/bin/tmux-mcp
USER dev
WORKDIR /home/dev
ENV LANG=C.UTF-8 SHELL=/bin/bash
ENTRYPOINT ["tmux-mcp"]
