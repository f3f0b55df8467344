import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Version;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/** Runs Curator's locks on command. program.go describes the protocol. */
public class CuratorLocks {
    record Client(CuratorFramework curator, AtomicInteger sessionsLost) {}

    /** A lock and its thread, since a mutex belongs to the thread that took it. */
    static class Contender {
        final InterProcessLock lock;
        /** The other side of a write lock, or null. */
        final InterProcessLock reader;
        volatile Thread thread;
        final ExecutorService executor = Executors.newSingleThreadExecutor(r -> thread = new Thread(r));

        Contender(InterProcessLock lock) {
            this(lock, null);
        }

        Contender(InterProcessLock lock, InterProcessLock reader) {
            this.lock = lock;
            this.reader = reader;
        }
    }

    /** A semaphore, taken one lease at a time. */
    record Leases(InterProcessSemaphoreV2 semaphore, Deque<Lease> held) implements InterProcessLock {
        public void acquire() throws Exception {
            held.push(semaphore.acquire());
        }

        public boolean acquire(long time, TimeUnit unit) throws Exception {
            Lease lease = semaphore.acquire(time, unit);
            return lease != null && held.offerFirst(lease);
        }

        public void release() throws Exception {
            held.pop().close();
        }

        public boolean isAcquiredInThisProcess() {
            return !held.isEmpty();
        }
    }

    static final Set<String> OWN_THREAD = Set.of("acquire", "release", "acquire-read");
    static final Map<String, Client> clients = new ConcurrentHashMap<>();
    static final Map<String, Contender> contenders = new ConcurrentHashMap<>();

    public static void main(String[] arguments) throws Exception {
        Executor anyThread = Executors.newCachedThreadPool();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            List<String> fields = List.of(line.split("\t", -1));
            String tag = fields.get(0), verb = fields.get(1), name = fields.get(2);
            Executor executor = OWN_THREAD.contains(verb) ? contenders.get(name).executor : anyThread;
            executor.execute(() -> answer(tag, () -> obey(verb, name, fields.subList(3, fields.size()))));
        }
        Runtime.getRuntime().halt(0);
    }

    static void answer(String tag, Callable<Long> command) {
        String outcome;
        try {
            outcome = "ok\t" + command.call();
        } catch (TimeoutException e) {
            outcome = "timeout\t";
        } catch (InterruptedException e) {
            outcome = "cancelled\t";
        } catch (Throwable e) {
            outcome = "error\t" + e.toString().replaceAll("\\s+", " ");
        }
        System.out.println(tag + "\t" + outcome);
    }

    static long obey(String verb, String name, List<String> args) throws Exception {
        switch (verb) {
            case "ready" -> {}
            case "open" -> open(name, args.get(0), Integer.parseInt(args.get(1)), Integer.parseInt(args.get(2)),
                    Boolean.parseBoolean(args.get(3)));
            case "close" -> clients.remove(name).curator.close();
            case "session" -> {
                return clients.get(name).curator.getZookeeperClient().getZooKeeper().getSessionId();
            }
            case "sessions-lost" -> {
                return clients.get(name).sessionsLost.get();
            }
            case "lock" -> contenders.put(name,
                    newContender(clients.get(args.get(0)).curator, args.get(1), args.get(2), args.subList(3, args.size())));
            case "acquire" -> acquire(contenders.get(name).lock, Long.parseLong(args.get(0)));
            case "acquire-read" -> contenders.get(name).reader.acquire();
            case "cancel" -> contenders.get(name).thread.interrupt();
            case "release" -> contenders.get(name).lock.release();
            case "outrun-watcher" -> outrunWatcher(clients.get(name).curator.getZookeeperClient().getZooKeeper(), args.get(0));
            case "await-expiry" -> awaitExpiry(name, Integer.parseInt(args.get(0)), args.get(1), Long.parseLong(args.get(2)));
            case "version" -> {
                String[] parts = Version.getVersion().split("[.-]");
                return Long.parseLong(parts[0]) * 10000 + Long.parseLong(parts[1]) * 100 + Long.parseLong(parts[2]);
            }
            default -> throw new IllegalArgumentException("unknown verb " + verb);
        }
        return 0;
    }

    static void open(String name, String servers, int sessionMillis, int retries, boolean track) throws InterruptedException {
        CuratorFramework curator = CuratorFrameworkFactory.builder()
                .connectString(servers)
                .sessionTimeoutMs(sessionMillis)
                .retryPolicy(new ExponentialBackoffRetry(100, retries, 500))
                .ensembleTracker(track)
                .build();
        var sessionsLost = new AtomicInteger();
        curator.getConnectionStateListenable().addListener((c, state) -> {
            if (state == ConnectionState.LOST) {
                sessionsLost.incrementAndGet();
            }
        });
        curator.start();
        if (!curator.blockUntilConnected(1, TimeUnit.MINUTES)) {
            curator.close();
            throw new IllegalStateException("no session from " + servers);
        }
        clients.put(name, new Client(curator, sessionsLost));
    }

    static void outrunWatcher(ZooKeeper zk, String path) throws Exception {
        CountDownLatch read = new CountDownLatch(1), outrun = new CountDownLatch(1);
        zk.exists(path, event -> {
            try {
                if (read.await(10, TimeUnit.SECONDS)) {
                    outrun.countDown();
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        });
        zk.create(path, null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
        zk.getData(path, false, null);
        read.countDown();
        if (!outrun.await(10, TimeUnit.SECONDS)) {
            throw new TimeoutException();
        }
    }

    static void awaitExpiry(String servers, int sessionMillis, String path, long limitMillis) throws Exception {
        CountDownLatch connected = new CountDownLatch(1), expired = new CountDownLatch(1);
        ZooKeeper zk = new ZooKeeper(servers, sessionMillis, event -> {
            if (event.getState() == KeeperState.SyncConnected) {
                connected.countDown();
            } else if (event.getState() == KeeperState.Expired) {
                expired.countDown();
            }
        });
        try {
            connected.await();
            // The test may stop the server before the reply has come.
            zk.create(path, null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL, (code, asked, context, made) -> {}, null);
            if (!expired.await(limitMillis, TimeUnit.MILLISECONDS)) {
                throw new TimeoutException();
            }
        } finally {
            zk.close();
        }
    }

    static Contender newContender(CuratorFramework curator, String kind, String path, List<String> options) {
        if (kind.equals("write")) {
            var sides = new InterProcessReadWriteLock(curator, path);
            return new Contender(sides.writeLock(), sides.readLock());
        }
        return new Contender(newLock(curator, kind, path, options));
    }

    static InterProcessLock newLock(CuratorFramework curator, String kind, String path, List<String> options) {
        return switch (kind) {
            case "mutex" -> new InterProcessMutex(curator, path);
            case "read" -> new InterProcessReadWriteLock(curator, path).readLock();
            case "semaphore" -> new Leases(
                    new InterProcessSemaphoreV2(curator, path, Integer.parseInt(options.get(0))), new ArrayDeque<>());
            case "semaphore-mutex" -> new InterProcessSemaphoreMutex(curator, path);
            case "multilock" -> new InterProcessMultiLock(curator, options.stream().map(part -> path + "/" + part).toList());
            default -> throw new IllegalArgumentException("unknown kind " + kind);
        };
    }

    static void acquire(InterProcessLock lock, long limitMillis) throws Exception {
        if (limitMillis < 0) {
            lock.acquire();
        } else if (!lock.acquire(limitMillis, TimeUnit.MILLISECONDS)) {
            throw new TimeoutException();
        }
    }
}
