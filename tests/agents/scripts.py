"""Pieces of small agents."""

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


def online(server, api="openai"):
    url = server.url if api == "openai" else server.url.removesuffix("/v1")
    return {"api": api, "name": "locked-model", "base_url": url}
