"""Repositories and files on a loopback server, which notes each request."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def new_repository(folder, files):
    folder.write(files).git("init", "-b", "main")
    folder.commit()
    return folder


def head(repository):
    return repository.git("rev-parse", "HEAD").strip()


def with_submodule(repository, path, url, commit):
    for key, value in (("path", path), ("url", url)):
        repository.git("config", "-f", ".gitmodules", f"submodule.{path}.{key}", value)
    repository.below(path)
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    repository.commit()
    return repository


class Host:
    def __init__(self, folder):
        self.folder, self.requests = folder, []
        requests = self.requests

        class Handler(SimpleHTTPRequestHandler):
            def log_request(self, *status):
                requests.append(self.path)

            def log_error(self, *words):
                pass

        handler = partial(Handler, directory=folder.path)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def repository(self, name, files):
        return self.publish(name, new_repository(self.folder.below(f"work/{name}"), files))

    def publish(self, name, repository):
        bare = self.folder.below(f"{name}.git")
        bare.git("init", "--bare", "-b", "main")
        repository.git("push", "--tags", bare.path, "main")
        bare.git("update-server-info")
        return repository
