"""A stand-in model provider. It asks for one tool call, and ends the turn once it has seen the result."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FINAL_WORDS = "The stand-in has finished."


class Provider(ThreadingHTTPServer):
    def __init__(self, tool, arguments):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tool = tool
        self.arguments = arguments
        self.requests = []

    def openai_responses(self, request):
        if any(item.get("type") == "function_call_output" for item in request["input"]):
            content = [{"type": "output_text", "text": FINAL_WORDS}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"type": "function_call", "call_id": "call", **self._openai_call()}
        yield {"type": "response.created", "response": {"id": "response"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "response"}}

    def openai_chat(self, request):
        if "tools" not in request or any(message["role"] == "tool" for message in request["messages"]):
            delta, reason = {"content": FINAL_WORDS}, "stop"
        else:
            call = {"index": 0, "id": "call", "type": "function", "function": self._openai_call()}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        yield {"id": "chat", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    def anthropic(self, request):
        has_result = "tool_result" in json.dumps(request["messages"])
        if has_result or not request.get("tools"):
            block, reason = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": FINAL_WORDS}
        else:
            block, reason = {"type": "tool_use", "id": "call", "name": self.tool, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(self.arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.requests)}", "role": "assistant", "content": [], "usage": usage}
        yield {"type": "message_start", "message": message | {"model": request["model"]}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}

    def gemini(self, request):
        if any("functionResponse" in part for turn in request["contents"] for part in turn["parts"]):
            part = {"text": FINAL_WORDS}
        else:
            part = {"functionCall": {"name": self.tool, "args": self.arguments}}
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}

    def _openai_call(self):
        return {"name": self.tool, "arguments": json.dumps(self.arguments)}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(body.decode())
        protocols = {
            "/responses": self.server.openai_responses,
            "/chat/completions": self.server.openai_chat,
            "/v1/messages?beta=true": self.server.anthropic,
            ":streamGenerateContent?alt=sse": self.server.gemini,
        }
        answer = next((answer for end, answer in protocols.items() if self.path.endswith(end)), None)
        if not answer:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in answer(json.loads(body)):
            if "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
