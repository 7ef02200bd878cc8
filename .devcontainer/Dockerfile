# Linux with a compiler, evallock and its VS Code extension. See docs/guides/windows-and-macos.md.

FROM scratch AS source
# A folder of the build context, or a git URL that ends in `.git#COMMIT`.
ARG EVALLOCK_SOURCE=.
ADD ${EVALLOCK_SOURCE} /

FROM node:20-bookworm AS extension
COPY --from=source /vscode-client /vscode-client
WORKDIR /vscode-client
RUN npm ci --ignore-scripts && npm run package

FROM python:3.12-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends \
        build-essential git git-lfs cmake meson ninja-build autoconf automake libtool \
        clang libclang-rt-dev valgrind bubblewrap mold \
        libgtest-dev catch2 doctest-dev \
    && rm -rf /var/lib/apt/lists/*
# Mounted, so that the example's oracles stay out of the image.
RUN --mount=from=source,target=/source \
    pip install --no-cache-dir "/source[dask]" pre-commit
COPY --from=extension /vscode-client/evallock.vsix /opt/
RUN useradd --create-home --shell /bin/bash dev
