"""A bare git repository that tests commit to."""

from dulwich.index import commit_tree
from dulwich.objects import Blob, Commit, Tag
from dulwich.repo import Repo


class Upstream:
    def __init__(self, path):
        self.path, self.url = path, f"file://{path}"
        self.repo = Repo.init_bare(str(path), mkdir=True)

    def commit(self, branch, files):
        """Make `files`, as text or (bytes, mode), the whole content of a branch."""
        entries = []
        for path, content in files.items():
            data, mode = (content.encode(), 0o100644) if isinstance(content, str) else content
            self.repo.object_store.add_object(blob := Blob.from_string(data))
            entries.append((path.encode(), blob.id, mode))
        ref, commit = f"refs/heads/{branch}".encode(), Commit()
        commit.tree = commit_tree(self.repo.object_store, entries)
        commit.parents = [self.repo.refs[ref]] if ref in self.repo.refs else []
        commit.author = commit.committer = b"A <a@example.test>"
        commit.author_time = commit.commit_time = 0
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = b"Change"
        self.repo.object_store.add_object(commit)
        self.repo.refs[ref] = commit.id
        return commit.id.decode()

    def tag(self, name, commit):
        tag = Tag()
        tag.name, tag.object, tag.message = name.encode(), (Commit, commit.encode()), b"Release"
        tag.tagger, tag.tag_time, tag.tag_timezone = b"A <a@example.test>", 0, 0
        self.repo.object_store.add_object(tag)
        self.repo.refs[b"refs/tags/" + tag.name] = tag.id
