# Add to .gitlab-ci.yml, and copy tfknot-review to ci/. Set TFKNOT_URL, and TFKNOT_API_TOKEN as a masked variable.
plan:
  image:
    name: hashicorp/terraform:1.10.3
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    TFKNOT_PROPOSAL: mr-$CI_MERGE_REQUEST_IID
  before_script:
    - apk add --no-cache curl
    - terraform init -input=false
  script:
    - terraform plan -input=false -no-color -out=tfplan >plan.log 2>&1
  # This runs after a failed plan too, and cannot fail the job.
  after_script:
    - cat plan.log
    - ci/tfknot-review tfplan plan.log | tee tfknot.md
  artifacts:
    when: always
    expose_as: tfknot report
    # Never the plan or its log: they hold secrets.
    paths: [tfknot.md]
