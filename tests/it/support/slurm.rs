//! A real Slurm of one node on loopback, with its own key, ports and folder.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{Project, assert_asked_for, eventually, run};

pub struct Cluster {
    folder: tempfile::TempDir,
    daemons: Vec<Child>,
}

impl Cluster {
    /// The node has two GPUs, and jobs of the partition `urgent` pre-empt those of `gpu`.
    pub fn start() -> Self {
        Self::start_hiding(None)
    }

    /// The node sees an empty folder in place of `hidden`, which needs the right to mount.
    pub fn start_hiding(hidden: Option<&Path>) -> Self {
        assert_asked_for("Slurm");
        for name in ["munged", "slurmctld", "slurmd"] {
            assert!(
                daemon(name).exists(),
                "this needs Slurm and munge: {name} is missing"
            );
        }
        let mut cluster = Self {
            folder: tempfile::tempdir().unwrap(),
            daemons: Vec::new(),
        };
        cluster.configure();
        let root = cluster.folder.path().to_owned();
        let file = |option: &str| format!("--{option}={}", root.join(option).display());
        cluster.launch(
            Command::new(daemon("munged"))
                .args(["--foreground", "--force"])
                .args(["socket", "key-file", "pid-file", "seed-file"].map(file)),
        );
        eventually(|| root.join("socket").exists());
        cluster.launch(Command::new(daemon("slurmctld")).arg("-D"));
        let mut node = Command::new("env");
        if let Some(hidden) = hidden {
            let hide = "mount -t tmpfs none \"$0\" && exec \"$@\"";
            node.args(["unshare", "--mount", "sh", "-c", hide])
                .arg(hidden);
        }
        cluster.launch(node.arg(daemon("slurmd")).args(["-D", "-N", "node"]));
        eventually(|| {
            let state = cluster.command("sinfo").args(["-h", "-o%T"]).output();
            state.unwrap().stdout.starts_with(b"idle\n")
        });
        cluster
    }

    /// `more` goes on from the config's `[slurm]` table.
    pub fn serving(&self, project: Project, more: &str) -> Project {
        project
            .with_env("SLURM_CONF", self.conf().to_str().unwrap())
            .flag("executor", "slurm")
            .config(&format!("[limits]\njob_wait_s = 600\n[slurm]\n{more}"))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("SLURM_CONF", self.conf());
        command
    }

    /// A line for each job that is pending or running, in `squeue`'s `format`.
    pub fn jobs(&self, format: &str) -> Vec<String> {
        let listed = run(self.command("squeue").args(["-h", "-tPD,R", "-o", format]));
        listed.lines().map(str::to_owned).collect()
    }

    /// Someone else's job, which wants the whole node for long.
    pub fn occupy(&self, partition: &str) {
        run(self
            .command("sbatch")
            .current_dir(self.folder.path())
            .args([
                "--job-name=other",
                "--gres=gpu:2",
                "--wrap=sleep 600",
                "--partition",
                partition,
            ]));
    }

    fn conf(&self) -> PathBuf {
        self.folder.path().join("slurm.conf")
    }

    fn configure(&self) {
        let root = self.folder.path();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|held| held.local_addr().unwrap().port());
        let user = run(Command::new("id").arg("-un"));
        let conf = format!(
            "ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={root}/socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=node NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:2
PartitionName=gpu Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2 PreemptMode=OFF
",
            root = root.display(),
            user = user.trim(),
        );
        let key = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(64));
        std::fs::write(root.join("key-file"), key).unwrap();
        std::fs::write(self.conf(), conf).unwrap();
        // Any character devices will do, as nothing opens them.
        let cards = "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n";
        std::fs::write(root.join("gres.conf"), cards).unwrap();
    }

    fn launch(&mut self, command: &mut Command) {
        let path = self.folder.path().join("log");
        let log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(path);
        command.env("SLURM_CONF", self.conf()).stdout(Stdio::null());
        self.daemons
            .push(command.stderr(log.unwrap()).spawn().unwrap());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.folder.path().join("log"));
            eprintln!("{}", log.unwrap_or_default());
        }
        // A job's processes would outlive the daemons.
        let _ = self.command("scancel").arg("--nodelist=node").output();
        for _ in 0..100 {
            let left = self.command("squeue").args(["-h", "-tR,CG"]).output();
            if left.is_ok_and(|left| left.stdout.is_empty()) {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

fn daemon(name: &str) -> PathBuf {
    Path::new("/usr/sbin").join(name)
}
