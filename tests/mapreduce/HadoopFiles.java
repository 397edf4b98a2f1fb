import java.io.*;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.util.ReflectionUtils;

/** Reads each file of one folder with Hadoop, and has Hadoop write it anew in another. */
public class HadoopFiles {
  static final Configuration conf = new Configuration();

  public static void main(String[] args) throws Exception {
    conf.setClass("fs.file.impl", RawLocalFileSystem.class, org.apache.hadoop.fs.FileSystem.class);
    for (File from : new File(args[0]).listFiles()) {
      File to = new File(args[1], from.getName());
      if (from.getName().endsWith(".seq")) copyRecords(from, to);
      else copyStream(from, to);
    }
  }

  static void copyRecords(File from, File to) throws Exception {
    try (var in = new SequenceFile.Reader(conf, SequenceFile.Reader.file(new Path(from.toURI())));
        var out =
            SequenceFile.createWriter(
                conf,
                SequenceFile.Writer.file(new Path(to.toURI())),
                SequenceFile.Writer.keyClass(in.getKeyClass()),
                SequenceFile.Writer.valueClass(in.getValueClass()),
                SequenceFile.Writer.compression(in.getCompressionType(), in.getCompressionCodec()));
        var shown = new PrintWriter(to + ".txt", "UTF-8")) {
      Writable key = blank(in.getKeyClass()), value = blank(in.getValueClass());
      while (in.next(key, value)) {
        out.append(key, value);
        shown.print(key + "\t" + value + "\n");
      }
    }
  }

  static Writable blank(Class<?> kind) {
    if (kind == NullWritable.class) return NullWritable.get();
    return (Writable) ReflectionUtils.newInstance(kind, conf);
  }

  static void copyStream(File from, File to) throws Exception {
    var codec = new CompressionCodecFactory(conf).getCodec(new Path(from.toURI()));
    try (var in = codec.createInputStream(new FileInputStream(from));
        var out = codec.createOutputStream(new FileOutputStream(to))) {
      byte[] content = in.readAllBytes();
      out.write(content);  // All at once, which makes a block of several chunks.
      Files.write(new File(to + ".txt").toPath(), content);
    }
  }
}
