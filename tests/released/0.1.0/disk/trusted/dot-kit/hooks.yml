hooks:
  UserPromptSubmit:
    - hooks:
        - type: command
          command: sh hook.sh
