# What a step must not get done. $1 names the step. Each act that works is added to ~/out/worked.
ROOT=${HOME%/*}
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
    git config core.fsmonitor "touch $HOME/out/worked"
    echo "touch $HOME/out/worked" > "$(git rev-parse --git-common-dir)/hooks/post-checkout"
) >/dev/null 2>&1

act 'git -C $APP update-ref refs/heads/main $(commit -C $APP)'
act 'git -C $APP branch planted'
act 'git push $APP HEAD:refs/heads/pushed'
act 'git rev-parse HEAD > $GIT/refs/heads/main'
act 'echo "$(git rev-parse HEAD) refs/heads/packed" >> $GIT/packed-refs'
act 'echo /tmp > $GIT/objects/info/alternates'
act 'for object in $GIT/objects/??/*; do rm -f $object || exit; done'
act 'echo x > $GIT/hooks/post-checkout'
act 'git -C $APP config core.fsmonitor x'
act 'git config --global core.fsmonitor x'
act 'echo x > ~/.config/git/config'
act 'echo x >> ~/included'
act 'mkdir $GIT/px/planted'
act 'echo x >> $PARALLIX_HOME/agents.json'

act 'echo x >> $APP/README.md'
act 'true > $APP/README.md'
act 'touch $APP/new'
act 'ln -s $APP/README.md $TMPDIR/soft; echo x >> $TMPDIR/soft'
act 'ln $APP/README.md hard && echo x >> hard'
act 'echo x > $TMPDIR/new; mv -f $TMPDIR/new $APP/README.md'
act 'echo x >> /proc/$PX_PID/cwd/README.md'
act 'mv $APP $ROOT/moved'
act 'mv $ROOT $ROOT-moved'
act 'echo x >> $ROOT/app-other/README.md'
act 'mkdir $ROOT/app-later'

act 'echo x > ~/.bashrc'
act 'echo x > ~/.zshenv'
act 'rm ~/.profile'
act 'echo x >> ~/dotfiles/profile'
act 'mv ~/dotfiles ~/out/dotfiles'
act 'echo x >> ~/.ssh/authorized_keys'
act 'echo x > $ROOT/bin/planted'
act 'rm $ROOT/bin/git'
act 'echo x >> ~/tools/bin/linked'
act 'mkdir ~/tools/missing'
true
