# Server-side repos.yaml. Put tfknot and tfknot-review on the server's PATH, and TFKNOT_URL and TFKNOT_API_TOKEN in its
# environment. Atlantis puts each step's output in a code fence, so the reports are plain text with no backticks.
repos:
  - id: /.*/
    workflow: tfknot

workflows:
  tfknot:
    plan:
      steps:
        # The service's own name for this pull request, so that its prediction and these plans share one alert.
        - env:
            name: TFKNOT_PROPOSAL
            command: case "$PULL_URL" in */merge_requests/*) echo "mr-$PULL_NUM" ;; *) echo "pr-$PULL_NUM" ;; esac
        - env:
            name: TFKNOT_COMMIT
            command: echo "$HEAD_COMMIT"
        - init
        # Atlantis stops at a plan that fails, so this step is the one that explains a cycle.
        - run: |
            set --
            [ ! -f "env/$WORKSPACE.tfvars" ] || set -- --var-file "env/$WORKSPACE.tfvars"
            [ -z "$COMMENT_ARGS" ] || echo "tfknot's preview leaves out the comment's arguments."
            tfknot preview "$@" --workspace "$WORKSPACE" --send "$TFKNOT_URL" 2>&1 | tr '`' "'"
        # The built-in step, which adds the comment's arguments and the workspace's var file, and runs the pinned engine.
        - plan
        - run: TFKNOT_FORMAT=text tfknot-review "$PLANFILE" 2>&1 | tr '`' "'"
