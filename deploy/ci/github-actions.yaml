# Copy to .github/workflows/, and tfknot-review to ci/. Add your own cloud credentials step.
name: Terraform plan
on: pull_request

permissions:
  contents: read
  pull-requests: write
  security-events: write
  # For the SARIF upload, in a private repository.
  actions: read

defaults:
  run:
    # Turns on pipefail, so that tee does not hide a failed plan.
    shell: bash

env:
  TFKNOT_URL: ${{ vars.TFKNOT_URL }}
  TFKNOT_PROPOSAL: pr-${{ github.event.number }}
  TFKNOT_COMMIT: ${{ github.event.pull_request.head.sha }}

jobs:
  preview:
    runs-on: ubuntu-latest
    env:
      # There is no `terraform init` here, so tfknot gets the modules itself.
      TFKNOT_MODULE_HOSTS: registry.terraform.io,github.com
    outputs:
      workspaces: ${{ steps.changing.outputs.workspaces }}
    steps:
      - uses: actions/checkout@v6
      - name: Install tfknot
        env:
          TFKNOT_GIT_URL: ${{ vars.TFKNOT_GIT_URL }}
        run: pipx install "git+$TFKNOT_GIT_URL"
      - name: Preview with tfknot
        # Takes seconds where the plans may take hours. With `--fail-on critical`, and without the next line, it
        # stops the workflow before such a plan starts.
        continue-on-error: true
        env:
          TFKNOT_API_TOKEN: ${{ secrets.TFKNOT_API_TOKEN }}
        run: tfknot preview --all --format markdown --send "$TFKNOT_URL" >"$RUNNER_TEMP/tfknot.md"
      - name: Keep one comment up to date
        if: ${{ !cancelled() }}
        continue-on-error: true
        env:
          PULL_REQUEST: ${{ github.event.number }}
          GH_TOKEN: ${{ github.token }}
        run: |
          report="$RUNNER_TEMP/tfknot.md"
          # Every run rewrites the comment, or that of an earlier commit would pass for this one's.
          [ -s "$report" ] || echo "tfknot could not preview this change. The job's log says why." >"$report"
          cat "$report" >>"$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file "$report" --edit-last --create-if-none
      - name: Write the findings as SARIF
        id: sarif
        continue-on-error: true
        run: tfknot preview --all --format sarif >"$RUNNER_TEMP/tfknot.sarif"
      - name: Annotate the pull request
        # Needs code scanning, which a private repository may not have.
        if: ${{ steps.sarif.outcome == 'success' }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/tfknot.sarif
      - name: List the workspaces to plan
        id: changing
        run: |
          filter='.workspaces[] | select(.outcome != "no-change") | {root, workspace}'
          workspaces=$(tfknot preview --all --format json | jq -c "$filter" | while read -r each; do
            # A root module that the change removes is in the comment, but cannot be planned.
            [ ! -d "./$(jq -r .root <<<"$each")" ] || echo "$each"
          done | jq -cs .)
          echo "workspaces=$workspaces" >>"$GITHUB_OUTPUT"

  plan:
    needs: preview
    if: ${{ needs.preview.outputs.workspaces != '[]' }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.preview.outputs.workspaces) }}
    env:
      ROOT: ${{ matrix.root }}
      TF_WORKSPACE: ${{ matrix.workspace }}
    steps:
      - uses: actions/checkout@v6
      - uses: hashicorp/setup-terraform@v4
        with:
          terraform_wrapper: false
      - run: terraform -chdir="$ROOT" init -input=false
      - name: Plan
        run: terraform -chdir="$ROOT" plan -input=false -no-color -out=tfplan 2>&1 | tee plan.log
      - name: Review with tfknot
        # A plan that fails with a cycle is the one most worth reading.
        if: ${{ !cancelled() }}
        continue-on-error: true
        env:
          TFKNOT_API_TOKEN: ${{ secrets.TFKNOT_API_TOKEN }}
        run: |
          ci/tfknot-review "./$ROOT/tfplan" plan.log >>"$GITHUB_STEP_SUMMARY" ||
            echo "tfknot could not review this plan. The job's log says why." >>"$GITHUB_STEP_SUMMARY"
