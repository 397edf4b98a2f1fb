import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs Hadoop's shell and client many times in one JVM. Each line of input is an action and its
 * arguments, between tabs. Each answer is a line: an exit code, and the output in base64.
 */
public class Driver {
  static final ByteArrayOutputStream output = new ByteArrayOutputStream();
  static FSDataOutputStream file;

  static int run(String action, String[] args) throws Exception {
    if (action.equals("dfs")) {
      return ToolRunner.run(new Configuration(), new FsShell(), args);
    }
    var fs = (DistributedFileSystem) FileSystem.get(new Configuration());
    switch (action) {
      case "create" -> file = fs.create(new Path(args[0]), false);
      case "append" -> file = fs.append(new Path(args[0]));
      case "write" -> file.write(Files.readAllBytes(new File(args[0]).toPath()));
      case "hflush" -> file.hflush();
      case "hsync" -> file.hsync();
      case "close" -> file.close();
      case "pipeline" -> {
        var stream = (org.apache.hadoop.hdfs.DFSOutputStream) file.getWrappedStream();
        for (var node : stream.getPipeline()) System.out.println(node.getHostName());
      }
      case "open" -> fs.open(new Path(args[0])).close();
      case "mkdirs" -> fs.mkdirs(new Path(args[0]));
      case "delete" -> fs.delete(new Path(args[0]), false);
      case "xattrs" -> fs.getXAttrs(new Path(args[0]));
      case "diff" -> System.out.print(fs.getSnapshotDiffReport(new Path(args[0]), args[1], ""));
      case "recover" -> System.out.print(fs.recoverLease(new Path(args[0])));
      case "nodes" -> System.out.print(fs.getDataNodeStats().length);
      default -> throw new IllegalArgumentException(action);
    }
    return 0;
  }

  public static void main(String[] args) throws IOException {
    PrintStream answers = System.out;
    System.setOut(new PrintStream(output, true, StandardCharsets.UTF_8));
    System.setErr(System.out);
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; output.reset()) {
      String[] words = line.split("\t");
      int code = 1;
      try {
        code = run(words[0], Arrays.copyOfRange(words, 1, words.length));
      } catch (RemoteException error) {
        System.out.print(error.getClassName() + ": " + error.getMessage());
      } catch (Exception error) {
        System.out.print(error);
      }
      answers.println(code + " " + Base64.getEncoder().encodeToString(output.toByteArray()));
    }
  }
}
