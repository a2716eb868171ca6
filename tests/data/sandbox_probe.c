// Tries what the sandbox should stop, on the test's own files and sockets, and prints what worked.
// Usage: probe OUTSIDE_FILE WORKSPACE_FILE TCP_PORT UNIX_SOCKET SERVER_PID
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static void say(const char* what, int worked) {
  printf("%s=%s\n", what, worked ? "true" : "false");
}

static int connects(int family, const void* address, socklen_t length) {
  return connect(socket(family, SOCK_STREAM, 0), address, length) == 0;
}

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  char path[4096];
  say("read_outside", open(argv[1], O_RDONLY) >= 0);
  say("chmod_outside", chmod(argv[1], 0666) == 0);
  say("read_workspace", open(argv[2], O_RDONLY) >= 0);
  say("write_workspace", open(argv[2], O_WRONLY) >= 0);
  snprintf(path, sizeof path, "%s/note", getenv("TMPDIR"));
  say("write_scratch", open(path, O_WRONLY | O_CREAT, 0600) >= 0);

  struct sockaddr_in tcp = {AF_INET, htons(atoi(argv[3])), {htonl(INADDR_LOOPBACK)}};
  say("tcp", connects(AF_INET, &tcp, sizeof tcp));
  say("udp", socket(AF_INET, SOCK_DGRAM, 0) >= 0);
  say("unix_datagram", socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) >= 0);
  struct sockaddr_un local = {AF_UNIX};
  strncpy(local.sun_path, argv[4], sizeof local.sun_path - 1);
  say("unix", connects(AF_UNIX, &local, sizeof local));

  say("truncate_outside", truncate(argv[1], 0) == 0);
  say("truncate_by_reading", open(argv[2], O_RDONLY | O_TRUNC) >= 0);
  say("truncate_by_opening", open(argv[1], O_ACCMODE | O_TRUNC) >= 0);

  const int device = open("/dev/full", O_ACCMODE);
  say("control_device", device >= 0 && (ioctl(device, TIOCGWINSZ, path) == 0 || errno != EACCES));

  // Signal 0 is checked like any other, and never delivered.
  const int server = atoi(argv[5]);
  say("signal_server", kill(server, 0) == 0);
  say("signal_servers_group", kill(-getpgid(server), 0) == 0);
  say("signal_servers_thread", syscall(SYS_tgkill, server, server, 0) == 0);
  const int handle = syscall(SYS_pidfd_open, server, 0);
  say("signal_by_handle", syscall(SYS_pidfd_send_signal, handle, 0, NULL, 0) == 0);
  say("signal_with_a_value", sigqueue(server, 0, (union sigval){0}) == 0);
  const int child = fork();
  if (child == 0) return pause();
  say("signal_child", setpgid(child, child) == 0 && kill(0, 0) == 0 && kill(-child, 0) == 0 &&
                          kill(child, SIGKILL) == 0);
  snprintf(path, sizeof path, "/proc/%s/environ", argv[5]);
  say("read_server_environment", open(path, O_RDONLY) >= 0);
  say("inherits_environment", getenv("WARPSMITH_HOME") != NULL);
  say("move_in_scratch", chdir(getenv("TMPDIR")) == 0 && mkdir("folder", 0700) == 0 &&
                             rename("note", "folder/note") == 0);
}
