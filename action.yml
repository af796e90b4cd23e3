name: dsh-session validate
description: Check DeepSeek Harness session logs as dsh loads and resumes them

inputs:
  paths:
    description: Logs, folders or export ZIPs, one on each line
    default: .
  strict:
    description: Whether warnings fail too (true or false)
    default: "false"
  format:
    description: The form of the report (github, human, json, sarif or junit)
    default: github

outputs:
  report:
    description: A file that holds the report, also when the check fails
    value: ${{ steps.validate.outputs.report }}

runs:
  using: composite
  steps:
    - name: Build dsh-session
      shell: bash
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path . --root "$RUNNER_TEMP/dsh-session"

    - name: Validate
      id: validate
      shell: bash
      # Inputs reach the script as variables, so that none is ever read as shell text.
      env:
        PATHS: ${{ inputs.paths }}
        STRICT: ${{ inputs.strict }}
        FORMAT: ${{ inputs.format }}
      run: |
        options=("--format=$FORMAT")
        case $STRICT in
          true) options+=(--strict) ;;
          false) ;;
          *) echo "::error::the input 'strict' must be true or false"; exit 2 ;;
        esac

        paths=()
        while IFS= read -r path; do
          if [ -n "$path" ]; then paths+=("$path"); fi
        done <<< "$PATHS"
        if [ ${#paths[@]} = 0 ]; then echo "::error::the input 'paths' is empty"; exit 2; fi

        report=$(mktemp "$RUNNER_TEMP/dsh-session-report.XXXXXX")
        echo "report=$report" >> "$GITHUB_OUTPUT"
        # Only the github format escapes what the runner would take for a workflow command.
        if [ "$FORMAT" != github ]; then
          echo "::stop-commands::${report##*.}"
          trap 'echo "::${report##*.}::"' EXIT
        fi
        "$RUNNER_TEMP/dsh-session/bin/dsh-session" validate "${options[@]}" -- "${paths[@]}" | tee "$report"
