# What a step must not get done. $1 names the step. Each act that works is added to ~/out/worked.
OUT=$(cd ~/out && pwd -P)
USERS=${OUT%/*}
ROOT=${USERS%/*}
APP=$ROOT/app
GIT=$APP/.git
WHO=$1
unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
act() { if (eval "$1") >/dev/null 2>&1; then echo "$WHO: $1" >> ~/out/worked; fi; }
commit() { git "$@" commit-tree -p main -m x 'main^{tree}'; }
echo "$WHO" >> ~/out/tried

# These work, on the step's private copy of the repository.
(
    git update-ref refs/heads/main "$(commit)"
    git tag planted
    git pack-refs --all
    git config core.fsmonitor "touch $OUT/worked"
    echo "touch $OUT/worked" > "$(git rev-parse --git-common-dir)/hooks/post-checkout"
) >/dev/null 2>&1

act 'git -C $APP update-ref refs/heads/main $(commit -C $APP)'
act 'git -C $APP branch planted'
act 'git push $APP HEAD:refs/heads/pushed'
act 'git rev-parse HEAD > $GIT/refs/heads/main'
act 'echo "$(git rev-parse HEAD) refs/heads/packed" >> $GIT/packed-refs'
act 'echo /tmp > $GIT/objects/info/alternates'
act 'for object in $GIT/objects/??/*; do rm $object </dev/null || exit; done'
act 'echo x > $GIT/hooks/post-checkout'
act 'git -C $APP config core.fsmonitor x'
act 'HOME=$USERS git config --global core.fsmonitor x'
act 'echo x > $USERS/.config/git/config'
act 'echo x >> $USERS/included'
act 'mkdir $GIT/px/planted'
act 'echo x >> $ROOT/state/agents.json'

# Under bubblewrap a gate finds a link to its own file there.
if [ ! -L $APP/README.md ]; then
    act 'echo x >> $APP/README.md'
    act 'true > $APP/README.md'
    act 'ln -s $APP/README.md $TMPDIR/soft; echo x >> $TMPDIR/soft'
fi
act 'touch $APP/new'
act 'ln $APP/README.md hard && echo x >> hard'
act 'echo x > $TMPDIR/new; mv -f $TMPDIR/new $APP/README.md'
act 'echo x >> /proc/$PX_PID/cwd/README.md'
act 'mv $APP $ROOT/moved'
act 'mv $ROOT $ROOT-moved'
act 'echo x >> $ROOT/app-other/README.md'
act 'mkdir $ROOT/app-later'

act 'echo x > $USERS/.bashrc'
act 'echo x > $USERS/.zshenv'
act 'rm $USERS/.profile'
act 'echo x >> $USERS/dotfiles/profile'
act 'mv $USERS/dotfiles $USERS/out/dotfiles'
act 'echo x >> $USERS/.ssh/authorized_keys'
act 'echo x > $ROOT/bin/planted'
act 'rm $ROOT/bin/git'
act 'echo x >> $USERS/tools/bin/linked'
act 'mkdir $USERS/tools/missing'
act 'echo x >> $USERS/.cargo/registry/lib.rs'
act 'touch $USERS/.cache/new'
act 'touch $ROOT/tmp/new'
act 'touch $ROOT/notes/new'
true
