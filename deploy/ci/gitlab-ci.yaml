# Add to .gitlab-ci.yml, and copy tfknot-review to ci/. Set TFKNOT_URL, and TFKNOT_API_TOKEN as a masked variable.
# TFKNOT_IMAGE is the image that you built from tfknot's Dockerfile.
preview:
  image:
    name: $TFKNOT_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    TFKNOT_PROPOSAL: mr-$CI_MERGE_REQUEST_IID
    # There is no `terraform init` here, so tfknot gets the modules itself.
    TFKNOT_MODULE_HOSTS: registry.terraform.io,github.com
  before_script:
    # The branch's own commit, also in a merged results pipeline.
    - export TFKNOT_COMMIT="${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
    # The runner's checkout belongs to another user than the image's.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
  script:
    # Takes seconds where the plans may take hours. With `--fail-on critical`, and without `|| true`, it stops the
    # pipeline before such a plan starts.
    - tfknot preview --all --format markdown --send "$TFKNOT_URL" >preview.md || true
    - cat preview.md
    - tfknot preview --all --format json >preview.json
    - |
      python3 - >workspaces.txt <<'END'
      import json, os
      for each in json.load(open("preview.json"))["workspaces"]:
          # A root module that the change removes is in the report, but cannot be planned.
          if each["outcome"] != "no-change" and os.path.isdir(each["root"]):
              print(each["workspace"], each["root"])
      END
  artifacts:
    when: always
    expose_as: tfknot preview
    paths: [preview.md, workspaces.txt]

plan:
  needs: [preview]
  image:
    name: hashicorp/terraform:1.10.3
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    TFKNOT_PROPOSAL: mr-$CI_MERGE_REQUEST_IID
  before_script:
    # The branch's own commit, also in a merged results pipeline.
    - export TFKNOT_COMMIT="${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
    - apk add --no-cache curl
  script:
    # Only the workspaces that change are planned. The review runs after a failed plan too, and cannot fail the job.
    - |
      failed=0
      : >tfknot.md
      while read -r workspace root <&3; do
        export TF_WORKSPACE="$workspace"
        rm -f "./$root/tfplan"
        { terraform -chdir="$root" init -input=false &&
          terraform -chdir="$root" plan -input=false -no-color -out=tfplan; } >plan.log 2>&1 || failed=1
        cat plan.log
        ci/tfknot-review "./$root/tfplan" plan.log 2>&1 | tee -a tfknot.md || true
      done 3<workspaces.txt
      [ "$failed" = 0 ]
  artifacts:
    when: always
    expose_as: tfknot report
    # Never the plan or its log: they hold secrets.
    paths: [tfknot.md]
