# Copy to .github/workflows/, and tfknot-review to ci/. Add your own cloud credentials step.
name: Terraform plan
on: pull_request

permissions:
  contents: read
  pull-requests: write
  security-events: write
  # For the SARIF upload, in a private repository.
  actions: read

jobs:
  plan:
    runs-on: ubuntu-latest
    defaults:
      run:
        # Turns on pipefail, so that tee does not hide a failed plan.
        shell: bash
    env:
      TFKNOT_URL: ${{ vars.TFKNOT_URL }}
      TFKNOT_PROPOSAL: pr-${{ github.event.number }}
    steps:
      - uses: actions/checkout@v6
      - uses: hashicorp/setup-terraform@v4
        with:
          terraform_wrapper: false
      - name: Install tfknot
        env:
          TFKNOT_GIT_URL: ${{ vars.TFKNOT_GIT_URL }}
        run: pipx install "git+$TFKNOT_GIT_URL"
      - run: terraform init -input=false
      - name: Preview with tfknot
        # Takes seconds where the plan may take hours. With `--fail-on critical`, and without the next line, it
        # stops the job before such a plan starts.
        continue-on-error: true
        env:
          TFKNOT_API_TOKEN: ${{ secrets.TFKNOT_API_TOKEN }}
        run: tfknot preview --format markdown --send "$TFKNOT_URL" | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Write the findings as SARIF
        id: sarif
        continue-on-error: true
        run: tfknot preview --format sarif >"$RUNNER_TEMP/tfknot.sarif"
      - name: Annotate the pull request
        # Needs code scanning, which a private repository may not have.
        if: ${{ steps.sarif.outcome == 'success' }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/tfknot.sarif
      - name: Plan
        run: terraform plan -input=false -no-color -out=tfplan 2>&1 | tee plan.log
      - name: Review with tfknot
        # A plan that fails with a cycle is the one most worth reading.
        if: ${{ !cancelled() }}
        continue-on-error: true
        env:
          TFKNOT_API_TOKEN: ${{ secrets.TFKNOT_API_TOKEN }}
          PULL_REQUEST: ${{ github.event.number }}
          GH_TOKEN: ${{ github.token }}
        run: |
          # Every run leaves a comment, or that of an earlier commit would pass for this one's.
          ci/tfknot-review tfplan plan.log >tfknot.md ||
            echo "tfknot could not review this plan. The job's log says why." >tfknot.md
          cat tfknot.md >>"$GITHUB_STEP_SUMMARY"
          # GitHub takes 65,536 characters in a comment.
          [ "$(wc -c <tfknot.md)" -le 65000 ] ||
            echo "tfknot's report is too long for a comment. Read it in the job's summary." >tfknot.md
          gh pr comment "$PULL_REQUEST" --body-file tfknot.md
