providers:
  lab:
    url: http://127.0.0.1:4010/v1
    label: Lab server
    models:
    - qwen
model: lab/qwen
