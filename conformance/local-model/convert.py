"""Downloads SmolLM3-3B, and writes it as a GGUF with a chat template that can call tools.

Usage: convert.py MODEL.gguf TEMPLATE.jinja
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import ml_dtypes  # noqa: F401  Importing it teaches numpy bfloat16.
import safetensors

Json = dict[str, Any]

# The model's own template drops earlier tool calls, so llama-server cannot learn their syntax.
# Each line that holds a key is replaced by its value. Calls are asked for as bare JSON, since
# the model tends to leave out its tags.
REPLACEMENTS = {
    "set system_message": "{%- set system_message = text(messages[0].content) -%}",
    "set content": "{%- set content = text(message.content) -%}",
    "content.lstrip": r"""
{%- if message.reasoning_content and reasoning_mode == "/think" -%}
{{- "<think>\n" + message.reasoning_content + "\n</think>\n" -}}
{%- endif -%}
{{- content.lstrip("\n") -}}
{%- for call in message.tool_calls or [] -%}
{{- ("" if loop.first else "\n") + '{"name": "' + call.function.name + '", "arguments": ' -}}
{{- (call.function.arguments | tojson) + "}" -}}
{%- endfor -%}
{{- "<|im_end|>\n" -}}""",
    r'"user\n"': r"""
{{- "<|im_start|>user\n<tool_response>\n" + content + "\n</tool_response><|im_end|>\n" -}}""",
    "{{- xml_tool_string": r"""
{{- ns.xml_tool_string + '</tools>\n\nTo call a function, reply with only this JSON:\n' -}}
{{- '{"name": <function-name>, "arguments": <args-json-object>}\n' -}}
{{- 'Once you have what the user asked for, answer in plain text.' -}}""",
}
# Content may come as blocks.
OPENING = """{%- macro text(c) -%}{%- if c is string -%}{{ c }}
{%- elif c -%}{%- for part in c -%}{{ part.text }}{%- endfor -%}{%- endif -%}{%- endmacro -%}"""
# Unless the tag is opened for it, the model skips its thinking.
CLOSING = r"""
{%- if add_generation_prompt and reasoning_mode == "/think" -%}{{ "<think>\n" }}{%- endif -%}"""


def with_tool_calls(template: str) -> str:
    for mark, replacement in REPLACEMENTS.items():
        line = next(line for line in template.splitlines() if mark in line)
        template = template.replace(line, replacement)
    return OPENING + template.replace("(tool | string)", "(tool.function | tojson)") + CLOSING


def add_shape(writer: Any, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: Any, tokenizer: Json) -> None:
    kinds, vocabulary = gguf.TokenType, tokenizer["model"]["vocab"]
    tokens = [(token, kinds.NORMAL) for token in sorted(vocabulary, key=vocabulary.get)]
    for added in tokenizer["added_tokens"]:
        tokens.append((added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_add_bos_token(False)
    writer.add_token_list([token for token, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])


def add_weights(writer: Any, source: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for part in sorted(source.glob("*.safetensors")):
        with safetensors.safe_open(part, "numpy") as tensors:
            for name in list(tensors.keys()):
                tensor = tensors.get_tensor(name)
                # llama.cpp wants each head's rotary pairs interleaved.
                if heads := rotary.get(name.split(".")[-2]):
                    halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
                    tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
                stored = tensor.astype("f2" if tensor.ndim == 2 else "f4")
                writer.add_tensor(names.get_name(name, (".weight",)), stored)


def main(model_path: str, template_path: str) -> None:
    wanted = ["*.json", "*.jinja", "*.safetensors"]
    repository = "HuggingFaceTB/SmolLM3-3B"
    source = Path(huggingface_hub.snapshot_download(repository, allow_patterns=wanted))
    template = (source / "chat_template.jinja").read_text()
    Path(template_path).write_text(with_tool_calls(template))

    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(model_path, "smollm3", use_temp_file=True)
    writer.add_chat_template(template)
    add_shape(writer, config)
    add_tokenizer(writer, json.loads((source / "tokenizer.json").read_text()))
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
