name: kit
description: Answers a /kit comment on an issue or pull request, and proposes its changes

inputs:
  model:
    description: The model, as provider/name. Give its key under `env`.
    required: true
  token:
    description: The token that kit replies and pushes with
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Name this build
      id: build
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "key=kit-$RUNNER_OS-$RUNNER_ARCH-${digest%% *}" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kit
        key: ${{ steps.build.outputs.key }}
    - name: Build kit
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/kit"
    # Saved before the model has run.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kit
        key: ${{ steps.build.outputs.key }}
    - name: Answer the comment
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        KIT_MODEL: ${{ inputs.model }}
      # With `exec`, no shell stays behind with the token in its environment.
      run: exec "$RUNNER_TEMP/kit/bin/kit" github run
