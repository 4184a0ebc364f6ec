#!/usr/bin/env bash
# Takes the place of Gitea's pre-receive, update and post-receive hooks, each of which starts its large binary only to
# pass the push on to the running server. This sends the same request, so the server still enforces branch protection
# and records merges. gitea_server.py fills in the port and the token.
[ "$GITEA_INTERNAL_PUSH" = true ] && exit 0
hook=${0##*/}

if [ "$hook" = update ]; then
  [[ $1 != refs/pull/* ]]
  exit
fi

lines= olds= news= refs=
while read -r old new ref; do
  lines+="$old $new $ref"$'\n'
  olds+=",\"$old\""
  news+=",\"$new\""
  refs+=",\"${ref//\"/\\\"}\""
done

body="{\"OldCommitIDs\": [${olds#,}], \"NewCommitIDs\": [${news#,}], \"RefFullNames\": [${refs#,}],
  \"UserID\": $GITEA_PUSHER_ID, \"UserName\": \"$GITEA_PUSHER_NAME\",
  \"PullRequestID\": ${GITEA_PR_ID:-0}, \"PushTrigger\": \"$GITEA_PUSH_TRIGGER\",
  \"GitObjectDirectory\": \"$GIT_OBJECT_DIRECTORY\", \"GitQuarantinePath\": \"$GIT_QUARANTINE_PATH\",
  \"GitAlternativeObjectDirectories\": \"$GIT_ALTERNATE_OBJECT_DIRECTORIES\"}"

LC_ALL=C # so that ${#body} counts bytes
exec 3<>/dev/tcp/127.0.0.1/@PORT@ || exit 1
printf '%s\r\n' "POST /api/internal/hook/$hook/$GITEA_REPO_USER_NAME/$GITEA_REPO_NAME HTTP/1.0" \
  "X-Gitea-Internal-Auth: Bearer @TOKEN@" "Content-Type: application/json" "Content-Length: ${#body}" "" >&3
printf %s "$body" >&3
read -r _ status _ <&3
[ "$status" = 200 ] && exit 0

if [ "$hook" = pre-receive ]; then
  # The push is refused either way. Gitea's own hook words the refusal, since the product shows it.
  printf %s "$lines" | "$0.d/gitea"
else
  cat <&3 >&2
fi
exit 1
