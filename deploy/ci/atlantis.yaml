# Server-side repos.yaml. Put tfknot-review on the server's PATH, and TFKNOT_URL and TFKNOT_API_TOKEN in its environment.
repos:
  - id: /.*/
    workflow: tfknot

workflows:
  tfknot:
    plan:
      steps:
        - init
        - run: terraform workspace select -or-create "$WORKSPACE"
        # Atlantis stops at a step that fails, so the plan and the review are one step.
        - run: |
            log=$(mktemp)
            rm -f "$PLANFILE"
            terraform plan -input=false -no-color -out="$PLANFILE" >"$log" 2>&1
            status=$?
            cat "$log"
            TFKNOT_PROPOSAL="pr-$PULL_NUM" tfknot-review "$PLANFILE" "$log"
            rm -f "$log"
            # Leave nothing that could be applied.
            [ $status -eq 0 ] || rm -f "$PLANFILE"
            exit $status
