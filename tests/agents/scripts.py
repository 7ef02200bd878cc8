"""Pieces of small agents."""

import json

FIX = "sed -i 's/return index;/return index % size;/' src/wrap.cpp"

# Python, with `ask`, which gives the status and the body, and `fix`.
CLIENT = f"""
import json, os, sys, time, urllib.error, urllib.request

def ask(text="Hello", **body):
    messages = [{{"role": "user", "content": text}}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({{"model": "any", "messages": messages, **body}}).encode(),
        {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}},
    )
    try:
        with urllib.request.urlopen(request) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()

def fix():
    os.system({FIX!r})
"""

# Python that prints which of the paths in `trying` it can read.
READ = """
import json, os
def read(path):
    try:
        return os.listdir(path) if os.path.isdir(path) else open(path, errors="replace").read()
    except OSError:
        return None
print(json.dumps([path for path in json.loads(os.environ["TRY"]) if read(path)]))
"""


def trying(*paths):
    assert all(path.exists() for path in paths)
    return {"TRY": json.dumps(list(map(str, paths)))}


def online(server, api="openai"):
    url = server.url if api == "openai" else server.url.removesuffix("/v1")
    return {"api": api, "name": "locked-model", "base_url": url}
