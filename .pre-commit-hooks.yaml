- id: dsh-session-validate
  name: dsh-session validate
  description: Check DeepSeek Harness session logs as dsh loads and resumes them
  language: rust
  entry: dsh-session validate
  files: '(^|/)session[^/]*\.jsonl(\.zstd)?$'
  # It uses every core itself, and prints one summary.
  require_serial: true
