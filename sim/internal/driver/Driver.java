package zksim;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Calls the user's class as zksim's line protocol says. Its one argument is the name of that class. */
public final class Driver {
    private static final PrintStream ANSWERS = System.out;
    /** The client that a thread works for. The threads that a client starts inherit it. */
    private static final InheritableThreadLocal<Client> CURRENT = new InheritableThreadLocal<>();

    private final Constructor<?> constructor;
    private final Map<String, Method> methods = new HashMap<>();
    private final Map<String, Client> clients = new HashMap<>();

    private Driver(Class<?> contender) throws NoSuchMethodException {
        List<Constructor<?>> all = List.of(contender.getDeclaredConstructors());
        constructor = all.stream().filter(each -> unboxed(each.getParameterTypes()).equals(List.of(String.class, int.class, String.class)))
            .findAny().orElseThrow(() -> new NoSuchMethodException("expected a constructor (String connect, int sessionMillis, String name), and found "
                + (all.isEmpty() ? "none" : all.get(0).toString().replace("java.lang.", ""))));
        constructor.setAccessible(true);
        find(contender, "lock", "lock", null);
        find(contender, "unlock", "unlock", null);
        find(contender, "close", "close", null);
        find(contender, "start", "start", null);
        find(contender, "held", "held", boolean.class);
        find(contender, "token", "token", long.class);
        find(contender, "leader", "isLeader", boolean.class);
        find(contender, "trylock", "tryLock", boolean.class, long.class);
    }

    /** Refuses a method that has only the right name, since the check that needs it would otherwise be skipped. */
    private void find(Class<?> contender, String verb, String name, Class<?> result, Class<?>... parameters) throws NoSuchMethodException {
        List<Method> all = new ArrayList<>(List.of(contender.getDeclaredMethods()));
        all.addAll(List.of(contender.getMethods()));
        all.removeIf(method -> !method.getName().equals(name));
        for (Method method : all) {
            Class<?> returned = MethodType.methodType(method.getReturnType()).unwrap().returnType();
            // A call that returns a future has not done its work yet, and a static method would serve all the clients at once.
            boolean blocks = !Future.class.isAssignableFrom(returned) && !CompletionStage.class.isAssignableFrom(returned);
            boolean fits = result == null ? blocks : returned == result || result == long.class && returned == int.class;
            if (fits && !Modifier.isStatic(method.getModifiers()) && unboxed(method.getParameterTypes()).equals(List.of(parameters))) {
                method.setAccessible(true);
                methods.put(verb, method);
                return;
            }
        }
        if (!all.isEmpty()) {
            String wanted = (result == null ? "void" : result) + " " + name + (parameters.length == 0 ? "()" : "(long millis)");
            throw new NoSuchMethodException("expected " + wanted + ", and found " + all.get(0).toString().replace("java.lang.", ""));
        }
    }

    private static List<Class<?>> unboxed(Class<?>... types) {
        return MethodType.methodType(void.class, types).unwrap().parameterList();
    }

    public static void main(String[] args) throws IOException {
        System.setOut(new PrintStream(new Output(), true, StandardCharsets.UTF_8));
        System.setErr(System.out);
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.setIn(InputStream.nullInputStream());
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> tell("thrown", describe(e)));
        Runtime.getRuntime().addShutdownHook(new Thread(Driver::reportExit));
        Timer loading = limitLoading(Thread.currentThread());
        try {
            ClassLoader loader = new Loader();
            Thread.currentThread().setContextClassLoader(loader);
            Driver driver = new Driver(Class.forName(args[0], true, loader));
            loading.cancel();
            send("zksim 1 where " + String.join(" ", driver.methods.keySet()));
            for (String line = commands.readLine(); line != null; line = commands.readLine()) {
                driver.obey(line.split(" "));
            }
        } catch (NoSuchMethodException e) {
            send("0 error " + e.getMessage());
        } catch (ClassNotFoundException | RuntimeException | Error e) {
            send("0 error " + describe(e));
        }
        Runtime.getRuntime().halt(0);
    }

    private static Timer limitLoading(Thread loader) {
        Timer timer = new Timer(true);
        timer.schedule(new TimerTask() {
            @Override
            public void run() {
                send("0 error it is still being loaded after 20s" + describe(loader.getStackTrace()));
            }
        }, 20_000);
        return timer;
    }

    private static void reportExit() {
        for (StackTraceElement[] stack : Thread.getAllStackTraces().values()) {
            if (describe(stack).contains(" java.lang.Runtime\n")) {
                send("0 error it ends the program with System.exit" + describe(stack));
            }
        }
    }

    private void obey(String[] words) {
        String tag = words[0];
        if (words[1].equals("ping")) {
            send(tag + " ok");
            return;
        }
        Client client = clients.computeIfAbsent(words[2], Client::new);
        switch (words[1]) {
            case "new":
                client.submit(tag, () -> {
                    client.object = constructor.newInstance(words[3], Integer.parseInt(words[4]), words[5]);
                    return client.calls.isShutdown() ? methods.get("close").invoke(client.object) : "";
                });
                break;
            case "trylock":
                client.submit(tag, () -> methods.get("trylock").invoke(client.object, Long.parseLong(words[3])));
                break;
            case "where":
                send(tag + " ok " + describe(client.thread.getStackTrace()));
                break;
            case "close":
                clients.remove(words[2]);
                client.close(tag, methods.get("close"));
                break;
            default:
                client.submit(tag, () -> methods.get(words[1]).invoke(client.object));
        }
    }

    private static void send(String line) {
        byte[] bytes = (line.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "") + "\n").getBytes(StandardCharsets.UTF_8);
        ANSWERS.write(bytes, 0, bytes.length);
    }

    private static void tell(String kind, String text) {
        Client client = CURRENT.get();
        send(kind + " " + (client == null ? "-" : client.id) + " " + text);
    }

    private static String describe(Throwable e) {
        Throwable root = e;
        for (int depth = 0; root.getCause() != null && depth < 20; depth++) {
            root = root.getCause();
        }
        String cause = root == e || e.toString().contains(root.toString()) ? "" : ", caused by " + root;
        return (e + cause).replace('\n', ' ') + describe(root.getStackTrace()) + (root == e ? "" : describe(e.getStackTrace()));
    }

    private static String describe(StackTraceElement[] stack) {
        StringBuilder text = new StringBuilder();
        for (StackTraceElement frame : stack) {
            text.append('\n').append(frame.getFileName()).append(':').append(frame.getLineNumber()).append(' ').append(frame.getClassName());
        }
        return text.toString();
    }

    /** One object of the user's. All but close() is called on one thread, since a lock may belong to a thread. */
    private static final class Client {
        final String id;
        final ExecutorService calls = Executors.newSingleThreadExecutor(job -> this.thread = new Thread(job));
        volatile Thread thread;
        volatile Object object;
        volatile int unfinished;

        Client(String id) {
            this.id = id;
        }

        void submit(String tag, Callable<Object> call) {
            synchronized (this) {
                unfinished++;
            }
            calls.execute(() -> answer(tag, () -> {
                try {
                    return call.call();
                } finally {
                    synchronized (this) {
                        unfinished--;
                    }
                }
            }));
        }

        /** A call that is under way may never return, so it is interrupted, and close() does not wait for it. */
        void close(String tag, Method close) {
            Runnable job = () -> answer(tag, () -> object == null ? "" : close.invoke(object));
            if (unfinished == 0) {
                calls.execute(job);
                calls.shutdown();
            } else {
                calls.shutdownNow();
                new Thread(job).start();
            }
        }

        private void answer(String tag, Callable<Object> call) {
            CURRENT.set(this);
            try {
                Object result = call.call();
                send(tag + " ok " + (result instanceof Boolean || result instanceof Number ? result : ""));
            } catch (InvocationTargetException e) {
                send(tag + " error " + describe(e.getCause()));
            } catch (Exception e) {
                send(tag + " error " + describe(e));
            }
        }
    }

    /** Passes on each line that is printed, with the client and the stack that printed it. */
    private static final class Output extends OutputStream {
        private final ThreadLocal<ByteArrayOutputStream> line = ThreadLocal.withInitial(ByteArrayOutputStream::new);

        @Override
        public void write(int b) {
            if (b != '\n') {
                if (line.get().size() < 1000) {
                    line.get().write(b);
                }
                return;
            }
            tell("log", line.get().toString(StandardCharsets.UTF_8) + describe(new Throwable().getStackTrace()));
            line.get().reset();
        }
    }

    /**
     * Keeps the clients from stalling each other. Up to 3.8.0, a ZooKeeper connection synchronizes on its state, which is an enum
     * constant that the whole JVM shares, and sleeps there as it closes. This loader has it synchronize on itself instead.
     */
    private static final class Loader extends URLClassLoader {
        private static final byte NOP = 0, DUP = 0x59, ASTORE = 0x3a, GETFIELD = (byte) 0xb4, MONITORENTER = (byte) 0xc2;

        Loader() throws IOException {
            super(new URL[0], ClassLoader.getPlatformClassLoader());
            for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
                addURL(new File(entry).toURI().toURL());
            }
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (!name.equals("org.apache.zookeeper.ClientCnxn") && !name.equals("org.apache.zookeeper.ClientCnxn$SendThread")) {
                return super.findClass(name);
            }
            try (InputStream file = getResourceAsStream(name.replace('.', '/') + ".class")) {
                if (file == null) {
                    throw new ClassNotFoundException(name);
                }
                ByteBuffer code = ByteBuffer.wrap(file.readAllBytes());
                int state = stateField(code);
                for (int at = code.position(); at + 7 <= code.limit(); at++) {
                    if (code.get(at) == GETFIELD && code.getChar(at + 1) == state && code.get(at + 3) == DUP
                            && code.get(at + (code.get(at + 4) == ASTORE ? 6 : 5)) == MONITORENTER) {
                        code.put(at, NOP).put(at + 1, NOP).put(at + 2, NOP);
                    }
                }
                return defineClass(name, code.array(), 0, code.limit());
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }

        /** Reads a class file's constant pool, and returns the index of its reference to the field "state", or 0. */
        private static int stateField(ByteBuffer code) {
            final int text = 1, longNumber = 5, doubleNumber = 6, field = 9;
            final int[] lengthOfKind = {0, 2, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
            int[] starts = new int[code.position(8).getChar()];
            for (int i = 1; i < starts.length; i++) {
                int start = code.position(), kind = code.get(start);
                starts[i] = start;
                code.position(start + 1 + lengthOfKind[kind] + (kind == text ? code.getChar(start + 1) : 0));
                i += kind == longNumber || kind == doubleNumber ? 1 : 0;
            }
            for (int i = 1; i < starts.length; i++) {
                if (code.get(starts[i]) == field) {
                    int name = starts[code.getChar(starts[code.getChar(starts[i] + 3)] + 1)];
                    if (new String(code.array(), name + 3, code.getChar(name + 1), StandardCharsets.UTF_8).equals("state")) {
                        return i;
                    }
                }
            }
            return 0;
        }
    }
}
